"""Finds the table of numbers in a text file and reads it in pieces, so that its text is never held whole."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.spectra.stored import EXPORT
from unstained.formats.text import is_number, parse_numbers

PIECE_CHARACTERS = 2**21
DOUBLE_PRECISION_VALUES = 20_000_000
"""Larger tables are held in single precision, which is all that detectors give."""
LEADING_COLUMNS = 4
NO_TABLE = f"there is no table of numbers alone, with Raman shifts and intensities. {EXPORT}"
STARTS_WITH_NUMBER = re.compile(r"""[\s"]{0,40}[-+−]?[.,]?\d""")
_NO_VALUE = {"", "na", "nan", "-nan", "n/a", "#n/a", "inf", "-inf"}
_SURELY_DECIMAL_COMMA = re.compile(r",(\d{1,2}\b|\d{4})")
Line = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Table:
    above: list[list[str]]
    """The cells of each line above the numbers."""
    values: NDArray[Any]
    """NaN where a cell says that it has no value."""
    cut_line: int
    """The number of a last line that was cut off, and is left out; otherwise 0."""


def read_table(lines: Iterable[str]) -> Table:
    pieces = _pieces(lines)
    top = next(pieces, [])
    delimiter, start, width = _find_start(top)
    above = [cells for _, line in top[:start] if (cells := _cells(line, delimiter))]
    if above and len(above[-1]) == width and _is_damaged_row(above[-1]):
        raise InputError(f"line {top[start - 1][0]} is neither a heading nor a whole row of numbers.")
    dtype: np.dtype[Any] = np.dtype(np.float64)
    store, cut_line = bytearray(), 0
    for piece, following in pairwise(chain([top[start:]], pieces, [[]])):
        if not following:
            piece, cut_line = _without_ending(piece, delimiter, width)
        store += _parse(piece, delimiter, width).astype(dtype, copy=False).tobytes()
        if dtype == np.float64 and len(store) > 8 * DOUBLE_PRECISION_VALUES:
            store, dtype = bytearray(np.frombuffer(store).astype(np.float32).data), np.dtype(np.float32)
    if not store:
        raise InputError(NO_TABLE)
    return Table(above, np.frombuffer(store, dtype).reshape(-1, width), cut_line)


def _pieces(lines: Iterable[str]) -> Iterator[list[Line]]:
    """Numbered lines. The last piece is never short, so that it holds the last row and all that follows."""
    held: list[Line] = []
    piece: list[Line] = []
    size = 0
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            piece.append((number, line))
            size += len(line)
        if size > PIECE_CHARACTERS and len(piece) > 16:
            yield from filter(None, [held])
            held, piece, size = piece, [], 0
    yield from filter(None, [held + piece])


def _find_start(top: list[Line]) -> tuple[str | None, int, int]:
    """The lines' delimiter, the first that is a row of the table, and how many cells it has."""
    candidates = [line for _, line in top if STARTS_WITH_NUMBER.match(line)]
    if not candidates:
        raise InputError(NO_TABLE)
    typical = candidates[len(candidates) // 2]
    delimiter = _delimiter(typical)
    width = len(_cells(typical, delimiter))
    for start, (_, line) in enumerate(top):
        if STARTS_WITH_NUMBER.match(line) and width > 1:
            # A title can start with a number, and a heading of Raman shifts starts with an empty cell.
            cells = _cells(line, delimiter)
            if len(cells) == width and is_number(cells[0]) and all(map(_is_value, cells[1:50])):
                return delimiter, start, width
    raise InputError(NO_TABLE)


def _is_damaged_row(cells: list[str]) -> bool:
    """Taken for a heading, a first row with one bad cell would hide the true heading and its unit."""
    first, others = cells[0], cells[1:50]
    is_bad_number = (first and _is_value(first)) or re.fullmatch(
        r"#[A-Z/0]{3,9}[!?]|\D{1,9}\d+[.,]\d+", first
    )
    return is_number(first) or bool(is_bad_number and all(map(is_number, others)))


def _delimiter(line: str) -> str | None:
    """None stands for any run of spaces."""
    bare = re.sub(r'"[^"]{0,100}"', "0", line[:2000]).strip()
    for delimiter in ";\t|":
        if delimiter in bare:
            return delimiter
    return None if re.search(r"\d\s+[-+.\d]", bare) else ","


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = line.split(delimiter)
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"it cannot be read as a table: {error}.") from error
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _is_value(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE or (len(cell) < 100 and is_number(cell))


def _without_ending(piece: list[Line], delimiter: str | None, width: int) -> tuple[list[Line], int]:
    """Drop any footer, and a last row that was cut off: one with too few cells, or too few digits."""
    end = next((n for n in range(len(piece), 0, -1) if STARTS_WITH_NUMBER.match(piece[n - 1][1])), 0)
    rows, (number, last) = piece[:end], piece[end - 1]
    cells = _cells(last, delimiter)
    is_cut = len(cells) < width
    if not last.endswith("\n") and len(cells) == width and len(rows) > 1:
        others = cells[-30:-1] if width > 30 else [line.strip() for _, line in rows[-30:-1]]
        endings = [cell for other in others for cell in _cells(other, delimiter)[-1:]]
        is_cut = len(cells[-1]) < min(map(len, endings), default=0) or not _is_value(cells[-1])
    return (rows[:-1], number) if is_cut else (rows, 0)


def _load(lines: list[str], delimiter: str | None, width: int) -> NDArray[np.float64]:
    """A map's raw counts are whole numbers, which parse over twice as fast. Its leading columns are not."""
    load = partial(np.loadtxt, delimiter=delimiter, comments=None, ndmin=2)
    if width > 100:
        with suppress(ValueError, IndexError):
            parts = [line.split(delimiter, LEADING_COLUMNS) for line in lines]
            counts = load([cells[LEADING_COLUMNS] for cells in parts], dtype=np.int64)
            return np.hstack([np.array([cells[:LEADING_COLUMNS] for cells in parts], np.float64), counts])
    return np.asarray(load(lines))


def _parse(piece: list[Line], delimiter: str | None, width: int) -> NDArray[np.float64]:
    lines = [line.rstrip(f" \n{delimiter or ''}") for _, line in piece]
    if not any(lines):
        return np.empty((0, width))
    sample = "\n".join(lines[:200])[:20_000]
    if delimiter != "," and _SURELY_DECIMAL_COMMA.search(sample) and not any("." in line for line in lines):
        lines = [line.replace(",", ".") for line in lines]
    # Whatever NumPy's parser cannot take is read again below, more slowly, and faults are named there.
    with suppress(ValueError):
        table = _load(lines, delimiter, width)
        if table.shape[1] == width:
            return table
    rows = {n: cells for n, line in piece if (cells := _cells(line, delimiter)) and cells[0][:1] != "#"}
    for number, cells in rows.items():
        if len(cells) != width:
            raise InputError(f"line {number} has {len(cells)} values where the others have {width}.")
        for cell in cells:
            if not _is_value(cell):
                raise InputError(f"line {number} has {cell[:40]!r} where a number should be.")
    if not rows:
        return np.empty((0, width))
    # Semicolons stand in for commas that are taken, and no axis reaches 100,000.
    likely = delimiter == ";" or any(re.fullmatch(r"\d{3},\d{3}", cells[0]) for cells in rows.values())
    return parse_numbers(list(rows.values()), commas_likely_decimal=likely)
