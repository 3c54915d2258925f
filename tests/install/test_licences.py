"""No package that a user installs is under the GPL or the AGPL.

This is about each package's own licence. Some wheels also carry shared libraries under other terms: GCC's
runtime (the GPL with its runtime exception), and libquadmath, FFmpeg and GEOS (the LGPL).
"""

import re
from email import message_from_string

import pytest

from tests.install.dependencies import BASE, EXTRAS, closure

GPL = re.compile(r"\bA?GPL|GNU (Affero )?General Public", re.I)


def declared(metadata):
    """Only the first line of `License` counts, since some go on to quote the licences of what they bundle."""
    classifiers = [one for one in metadata.get_all("Classifier", []) if one.startswith("License ::")]
    heading = metadata.get("License", "").strip().partition("\n")[0]
    return " ".join([metadata.get("License-Expression", ""), heading, *classifiers]).strip()


@pytest.fixture(scope="module")
def packages():
    return closure([*BASE, *(line for name, extra in EXTRAS.items() if name != "dev" for line in extra)])


@pytest.mark.parametrize(
    ("field", "is_gpl"),
    [
        ("License-Expression: MIT AND GPL-3.0-or-later", True),
        ("License-Expression: AGPL-3.0-only", True),
        ("License: GPLv2", True),
        ("License: GNU AFFERO GENERAL PUBLIC LICENSE\n Version 3", True),
        ("Classifier: License :: OSI Approved :: GNU General Public License v3 (GPLv3)", True),
        ("Classifier: License :: OSI Approved :: GNU Lesser General Public License v3 (LGPLv3)", False),
        ("License-Expression: BSD-3-Clause", False),
    ],
)
def test_the_gpl_is_recognised_however_it_is_declared(field, is_gpl):
    assert bool(GPL.search(declared(message_from_string(field)))) == is_gpl


def test_indirect_dependencies_count_and_development_tools_do_not(packages):
    assert {"llvmlite", "uvloop", "sympy", "pynetdicom", "tornado"} <= packages.keys()
    assert not {"pytest", "openslide-bin"} & packages.keys()


def test_every_dependency_declares_a_licence_and_only_docutils_names_the_gpl(packages):
    licences = {name: declared(package.metadata) for name, package in packages.items()}
    assert [name for name, licence in licences.items() if not licence] == []
    assert {name for name, licence in licences.items() if GPL.search(licence)} <= {"docutils"}


def test_the_one_file_of_docutils_that_is_under_the_gpl_is_not_installed(packages):
    """NiceGUI needs docutils, which is otherwise in the public domain or under the BSD licence."""
    files = packages["docutils"].files
    copying = next(file for file in files if file.name.startswith("COPYING")).read_text(encoding="utf-8")
    exceptions = copying.partition("All used licenses")[0].split("\n* ")[1:]
    assert [one.split()[0] for one in exceptions if "BSD 2-Clause" not in one] == [
        "tools/editors/emacs/rst.el"
    ]
    assert "rst.el" not in {file.name for file in files}
