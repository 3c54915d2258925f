"""Which files in a folder are data."""

import re
from pathlib import Path

IMAGE_SUFFIXES = {".tif", ".tiff", ".btf", ".png", ".bmp", ".dcm"}
TEXT_SUFFIXES = {".txt", ".csv", ".tsv", ".dat", ".asc", ".prn", ".xy", ".dpt"}
SPECTRA_SUFFIXES = TEXT_SUFFIXES | {
    ".gz", ".wdf", ".spc", ".spe", ".jdx", ".dx", ".jcamp", ".jcm",
    ".l6s", ".l6m", ".ngs", ".ngc", ".wip", ".wid", ".spa", ".sif", ".tvf", ".mat",
}  # fmt: skip
"""Names that promise spectra.

They never choose the reader: they keep a damaged file from being overlooked.
"""
_NOTES = re.compile(r"(^|[\W_])(readme|licen[cs]e|notes?|metadata|cohort|mask|truth)($|[\W_])", re.IGNORECASE)


def visible(folder: Path) -> list[Path]:
    """What a folder holds, in natural order, without hidden files and editors' locks.

    A link back to a folder above is left out too, since following it would never end.
    """
    children = [
        child
        for child in folder.iterdir()
        if not child.name.startswith((".", "~$", "__MACOSX"))
        and not (child.is_symlink() and child.is_dir() and folder.resolve().is_relative_to(child.resolve()))
    ]
    return sorted(children, key=lambda child: re.sub(r"\d+", lambda digits: digits[0].zfill(20), child.name))


def without_results(folder: Path) -> list[Path]:
    """The same, less any folder of our own results."""
    return [child for child in visible(folder) if not (child.is_dir() and (child / "report.html").exists())]


def is_note(path: Path) -> bool:
    """Whether the name marks something that lies beside the data, such as a README or a mask."""
    return bool(_NOTES.search(path.stem))


def files_under(folder: Path) -> list[Path]:
    """Every visible file, at any depth."""
    return [file for child in visible(folder) for file in (files_under(child) if child.is_dir() else [child])]
