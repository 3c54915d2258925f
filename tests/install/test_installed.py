"""Unstained as pip installs it, away from the checkout and with no extra. Nothing is downloaded."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from benchmarks.browsing import until
from tests.install.dependencies import BASE, PYPROJECT, ROOT, closure

RELEASED = ROOT / "tests/released/0.1.0"
# Python's variables could lead back to the checkout, and NiceGUI reads pytest's.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}


def call(*command, cwd, status=0, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def link(requirements, folder):
    """Make these packages, and no others, importable from a folder."""
    folder.mkdir(exist_ok=True)
    tops = {
        file.parts[0]: package.locate_file(file.parts[0])
        for package in closure(requirements).values()
        for file in package.files
    }
    for name in tops.keys() - {"..", "__pycache__"}:
        (folder / name).symlink_to(tops[name])
    return folder


class Installation:
    """A new virtual environment that has only the base dependencies, and Unstained from `source`."""

    def __init__(self, source, folder):
        self.folder = folder
        paths = sysconfig.get_paths("venv", {"base": folder / "venv", "platbase": folder / "venv"})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["purelib"])
        venv.create(folder / "venv", symlinks=True)
        link(BASE, self.packages)
        tools = link(["pip", *PYPROJECT["build-system"]["requires"]], folder / "tools")
        install = "-m pip install --isolated --disable-pip-version-check --no-index --no-build-isolation"
        call(
            self.scripts / "python",
            *install.split(),
            "--no-compile",
            source,
            cwd=folder,
            PYTHONPATH=str(tools),
        )

    def run(self, *arguments, status=0):
        return call(self.scripts / "unstained", *arguments, cwd=self.folder, status=status)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return Installation(next(folder.glob("*.whl")), folder)


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    """From a repository of the working tree, so that changes count before they are committed."""
    repository = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", repository / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, repository)
    for command in ("init", "add .", "-c user.name=test -c user.email= commit --message Test"):
        call("git", *command.split(), cwd=repository, GIT_CONFIG_GLOBAL=os.devnull)
    return Installation(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.fixture(scope="module")
def sheet(wheel):
    wheel.run("simulate", "--modality", "raman", "--patients", "3", "--out", "phantoms")
    return wheel.folder / "phantoms/cohort.csv"


def contents(package):
    files = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_file_of_the_package_is_installed_and_neither_the_checkout_nor_an_extra_is_seen(
    source, request
):
    installed = request.getfixturevalue(source)
    assert contents(installed.packages / "unstained") == contents(ROOT / "src/unstained")
    look = "import importlib.util as u, sys; print(*(s.origin for s in map(u.find_spec, sys.argv[1:]) if s))"
    names = "unstained", "torch", "pydicom", "pynetdicom", "distributed", "pytest"
    found = call(installed.scripts / "python", "-c", look, *names, cwd=installed.folder).stdout
    assert found.strip() == str(installed.packages / "unstained/__init__.py")


def test_it_trains_and_diagnoses_raman(git, sheet):
    git.run("train", sheet, "--modality", "raman", "--folds", "2", "--jobs", "1", "--out", "run")
    high_grade = sheet.parent / "specimens/phantom0-003.txt"
    answer = json.loads(git.run("diagnose", "run/model.unstained", high_grade, "--json").stdout)
    assert answer["probabilities"]["normal"] < 0.5
    assert "<style" in (git.folder / "run/report.html").read_text(encoding="utf-8")


def test_a_network_model_diagnoses_without_pytorch(wheel):
    model = RELEASED / "thg-default.unstained"
    answer = json.loads(
        wheel.run("diagnose", model, RELEASED / "thg.ome.tif", "--json", "--out", "out").stdout
    )
    then = json.loads((RELEASED / "answers.json").read_text())[model.name]
    assert (answer["finding"], answer["fields_used"]) == (then["finding"], len(then["scores"]))
    assert {"report.html", "tumour-map.png"} <= {path.name for path in (wheel.folder / "out/thg").iterdir()}


def test_the_console_serves_its_page_and_scripts(wheel, tmp_path):
    fetch, log = build_opener(ProxyHandler({})).open, tmp_path / "log"
    command = [wheel.scripts / "unstained", "serve", ".", "--port", "0"]
    with log.open("w") as out, subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=out) as server:
        try:
            until(lambda: "Ctrl+C" in log.read_text() or server.poll() is not None)
            address = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]
            script = re.search(r'"(/[^"]+/pulse\.js)"', fetch(address).read().decode())[1]
            assert fetch(address + script).read() == next(ROOT.glob("src/**/pulse.js")).read_bytes()
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train phantoms/cohort.csv --modality thg --out refused", "networks"),
        ("train phantoms/cohort.csv --modality raman --out refused --cluster tcp://127.0.0.1:0", "cluster"),
        ("send phantoms --to ARCHIVE@127.0.0.1:4242", "dicom"),
        ("serve phantoms --pacs ARCHIVE@127.0.0.1:4242", "dicom"),
    ],
    ids=lambda value: value.split()[0],
)
@pytest.mark.usefixtures("sheet")
def test_a_missing_extra_is_named(wheel, command, extra):
    assert f"pip install 'unstained[{extra}]'" in wheel.run(*command.split(), status=2).stderr
    assert extra in PYPROJECT["project"]["optional-dependencies"]
