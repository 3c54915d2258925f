"""Excel workbooks, as a table of text cells for each tab."""

import re
from functools import reduce
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.archive import ZIP_DAMAGE, members
from unstained.formats.limits import check_empty_cells, check_rows
from unstained.formats.stored_file import decoding

SUFFIXES = {".xlsx", ".xlsm"}
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_CELLS = 50_000_000
# A cell that has only a format has nothing between its tags.
_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\s(?:[^<>]{0,200}\s)??r=["']([A-Za-z]{1,9})(\d{1,19})["'][^<>]{0,200}(?<!/)>(?!</)"""
)


def read_tabs(path: Path) -> list[list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    with decoding(path, CalamineError, *ZIP_DAMAGE):
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as book:
            tabs = [book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names]
        tables = []
        for tab in tabs:
            cells = tab.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [
                [cell.value if isinstance(cell, CellError) else _text(cell) for cell in row] for row in cells
            ]
            # A patient's id is often merged down over their specimens' rows, and is stored only in the first.
            for (top, left), (bottom, _) in tab.merged_cell_ranges:
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            tables.append(rows)
    return tables


def _check_extent(path: Path) -> None:
    """Calamine makes room for all up to a tab's farthest cell, and ends the process if there is none."""
    empty = 0
    for _, content in members(path, MAX_UNPACKED_BYTES):
        filled = _FILLED_CELL.findall(content)
        rows = max((int(row) for _, row in filled), default=0)
        cells = rows * max(map(_column_number, {letters for letters, _ in filled}), default=0)
        empty += cells - len(filled)
        check_empty_cells(path, empty)
        check_rows(path, rows - 1)
        if cells > MAX_CELLS:
            raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells in a tab.")


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
