"""What installing Unstained brings with it, by `pyproject.toml` and the installed packages' own metadata."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
BASE = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]


def closure(requirements):
    """The distributions that these require on this platform, however indirectly, by name."""
    found, waiting = set(), [(line, "") for line in requirements]
    while waiting:
        line, asked_for = waiting.pop()
        needed = Requirement(line)
        if needed.marker and not needed.marker.evaluate({"extra": asked_for}):
            continue
        for name, extra in {(canonicalize_name(needed.name), one) for one in ("", *needed.extras)} - found:
            found.add((name, extra))
            waiting += [(further, extra) for further in distribution(name).requires or ()]
    return {name: distribution(name) for name, _ in found}
