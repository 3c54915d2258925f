"""Reads a table of text cells from CSV, TSV or xlsx. No type is inferred, so `007` stays `007`."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from unstained.errors import InputError
from unstained.formats import workbook
from unstained.formats.limits import MAX_ROWS, check_empty_cells, check_rows
from unstained.formats.tables import unquote
from unstained.formats.text import read_text

SUFFIXES = {".csv", ".tsv"} | workbook.SUFFIXES
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
NO_VALUE = {"", "#n/a", "n/a", "nan", "null", "#ref!", "#value!"}


@dataclass(frozen=True)
class Sheet:
    """The header and the rows below it, each under the number that a spreadsheet shows for it."""

    header: list[str]
    rows: dict[int, list[str]]
    separator: str = ""


def column_key(heading: str) -> str:
    """A heading without regard to case, spacing or punctuation: `Pixel size (µm)` gives `pixel_size_um`."""
    return re.sub(r"[\W_]+", "_", heading.casefold().replace("μ", "u")).strip("_")


def read_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """The header is the row with the most `expected` headings, under whichever separator or tab has it."""
    if not path.is_file():
        raise InputError(f"There is no sheet at {path}.")
    tables = _tables(path)
    tops = [list(islice(rows, HEADER_WITHIN_ROWS)) for _, rows in tables]
    found = {
        (table, row): len(_headings(cells) & set(expected))
        for table, top in enumerate(tops)
        for row, cells in enumerate(top)
    }
    if not any(found.values()):
        raise InputError(f"{path} has no header row. Its columns should be among: {', '.join(expected)}.")
    table, start = max(found, key=found.__getitem__)
    separator, rest = tables[table]
    below = tops[table][start + 1 :] + list(islice(rest, MAX_ROWS + 2))
    check_rows(path, len(below) - 1)
    if separator and (not below or below[-1]):
        raise InputError(f"{path}, row {start + len(below) + 1}: a quotation mark is never closed.")
    header = [cell.strip() for cell in tops[table][start]]
    rows = {number: [cell.strip() for cell in cells] for number, cells in enumerate(below, start + 2)}
    rows = {number: cells for number, cells in rows.items() if any(cells) and cells != header}
    check_empty_cells(path, sum(max(len(header) - len(cells), 0) for cells in rows.values()))
    padded = {number: cells + [""] * (len(header) - len(cells)) for number, cells in rows.items()}
    return Sheet(header, padded, separator)


def cell_text(cell: str) -> str:
    """What a cell says: nothing if it marks a missing value, and with no guard against formulas."""
    return "" if cell.casefold() in NO_VALUE else unquote(cell)


def has_heading(path: Path, headings: Collection[str]) -> bool:
    tops = (cells for _, rows in _tables(path) for cells in islice(rows, HEADER_WITHIN_ROWS))
    return any(len(cells) > 2 and _headings(cells) & set(headings) for cells in tops)


def _headings(cells: list[str]) -> set[str]:
    return {column_key(cell) for cell in cells if len(cell) < 100 and not cell[:1].isdigit()}


def _tables(path: Path) -> list[tuple[str, Iterator[list[str]]]]:
    """The rows of each tab, or those that each separator would give."""
    if path.suffix.lower() in workbook.SUFFIXES:
        return [("", iter(rows)) for rows in workbook.read_tabs(path)]
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV.")
    text = read_text(path)
    # A wrong separator makes a whole row of a wide sheet one cell.
    csv.field_size_limit(2**31 - 1)
    # The blank line that is added comes back as an empty row, unless an open quotation swallows it.
    return [
        (mark, csv.reader(chain(io.StringIO(text, newline=""), "\n"), delimiter=mark, skipinitialspace=True))
        for mark in SEPARATORS
    ]
