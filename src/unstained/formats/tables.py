"""Writes CSV and JSON results."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unstained.formats.atomic import atomic_path, write_text

# Where lists are parted by semicolons, a spreadsheet starts a new cell inside our quotation marks.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r'(?=[ "]{0,255}[-=+@])'
_UNGUARDED = re.compile(rf"{_CELL_START}{_FORMULA}|^(?=[\t\r])")
_GUARDED = re.compile(rf"{_CELL_START}'{_FORMULA}|^'(?=[\t\r])")
_FLOATS = (float, np.floating)
"""Built once, since a map's spectra are millions of cells."""


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """None and NaN stay empty. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)


def unquote(cell: str) -> str:
    """Undo the apostrophe that `write_csv` adds."""
    return _GUARDED.sub(r"\1", cell)


def _cell(value: Any) -> Any:
    if isinstance(value, _FLOATS):
        return "" if math.isnan(value) else f"{value:.9g}"
    if value is None or isinstance(value, int | np.integer):
        return value
    return _UNGUARDED.sub(r"\1'", str(value))


def plain(value: Any) -> Any:
    """The value in JSON's own types: named tuples become objects, and NaN becomes null."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(plain(value), indent=2) + "\n")
