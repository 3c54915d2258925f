"""Drafts a cohort sheet from the names of files and folders. What they do not show is left blank."""

import re
from collections.abc import Sequence
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.folders import holds_images, is_layout
from unstained.formats.listing import is_note, without_results
from unstained.formats.spectra.reading import is_spectra

_LABEL = re.compile(
    r"normal|control|healthy|benign|malignant|tumou?r|cancer|margin|epilep|metasta|lesion|oma\b|gbm|[lh]gg|grade",
    re.I,
)
_LABEL_IN_NAME = re.compile(
    r"(?<![a-z])((low|high)[-_ ]?grade|grade[-_ ]?[iv1-4]+|(non[-_ ]?|no[-_ ]|ab)?(normal|tumou?r|cancer)"
    r"|control|healthy|benign|malignant|margin|[a-z]+oma|gbm|[lh]gg)(?![a-z])",
    re.IGNORECASE,
)
_PATIENT_IN_NAME = re.compile(
    r"(?<![a-z])(patient|pat|pt|case|subject|mouse|donor|phantom\d+)[-_ ]?\d+|^[a-z]{1,3}-?\d+", re.I
)
_NOT_A_PATIENT = re.compile(r"(img|im|pos|roi|fov|map|run|ch|z|t)-?\d", re.IGNORECASE)


def draft_rows(folder: Path) -> list[tuple[str, str, str, Path]]:
    """The patient, specimen, label and path of each data file or tile layout."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths = _data(folder)
    if not paths:
        raise InputError(f"{folder} holds no spectra or images.")
    folders = [path.relative_to(folder).parts[:-1] for path in paths]
    levels = [
        [parts[depth] if depth < len(parts) else "" for parts in folders]
        for depth in range(max(map(len, folders)))
    ]
    levels = [level for level in levels if len(set(level)) > 1]
    named_labels = [_found(_LABEL_IN_NAME, path.stem).lower() for path in paths]
    label_level = _label_level(levels, in_file_names=all(named_labels))
    labels = named_labels if label_level is None else levels.pop(label_level)
    named_patients = [_found(_PATIENT_IN_NAME, path.stem) for path in paths]
    patients = (
        levels[0] if levels else ["" if _NOT_A_PATIENT.match(name) else name for name in named_patients]
    )
    specimens = [
        f"{patient}/{label}/{levels[1][index]}" if levels[1:] else path.relative_to(folder).as_posix()
        for index, (patient, label, path) in enumerate(zip(patients, labels, paths, strict=True))
    ]
    return list(zip(patients, specimens, labels, paths, strict=True))


def _data(folder: Path) -> list[Path]:
    found = []
    for child in without_results(folder):
        if child.is_dir():
            found += [child] if is_layout(child) else _data(child)
        elif not is_note(child) and (holds_images(child) or is_spectra(child)):
            found.append(child)
    return found


def _label_level(levels: Sequence[Sequence[str]], *, in_file_names: bool) -> int | None:
    """The level of folders whose names read like diagnoses or, failing that, the one with few names."""
    shares = [sum(bool(_LABEL.search(name)) for name in set(level)) / len(set(level)) for level in levels]
    if any(shares):
        return shares.index(max(shares))
    wordy = [index for index, level in enumerate(levels) if not any(map(_PATIENT_IN_NAME.search, level))]
    if in_file_names or len(levels) < 2 or not wordy:
        return None
    return min(wordy, key=lambda index: len(set(levels[index])))


def _found(pattern: re.Pattern[str], name: str) -> str:
    match = pattern.search(name)
    return match[0] if match else ""
