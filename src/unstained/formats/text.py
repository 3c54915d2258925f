"""Text and numbers as people and spreadsheets save them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError

MAX_TEXT_BYTES = 2 * 2**30
_GROUPED_BY = {
    mark: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}(\{mark}\d{{3}})+)(\{point}\d*)?([eE][-+]?\d+)?")
    for mark, point in (",.", ".,")
}
_GROUPING_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3})")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 2**30} GiB for text files.")
    data = path.read_bytes()
    if (encoding := encoding_of(data)) is None:
        raise InputError(f"{path} is not text. Export it from the instrument's software as text or CSV.")
    return data.decode(encoding).removeprefix("\ufeff")


def encoding_of(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Bytes are hardly ever valid UTF-8 by chance, though a short text may look likelier in another encoding.
    return min((match.encoding for match in matches), key=lambda name: name != "utf_8", default=None)


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    cell = _tidy(cell)
    return any(pattern.fullmatch(cell) for pattern in _GROUPED_BY.values()) or _is_plain_number(cell)


def parse_numbers(
    rows: Sequence[Sequence[str]], *, commas_likely_decimal: bool = False
) -> NDArray[np.float64]:
    """Rows of equal length as an array, with NaN for each cell that is not a number.

    The whole table decides whether its commas are decimal marks or group thousands. If it fits both
    readings, it is refused, unless the caller has a sign that they are decimal marks and no column belies it.
    """
    try:
        return np.array(rows, dtype=np.float64)
    except ValueError:
        cells = [_tidy(cell) for row in rows for cell in row]
    marked = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    with_comma = next((cell for cell in marked if "," in cell), None)
    if with_comma is not None:
        fits = [mark for mark, pattern in _GROUPED_BY.items() if all(map(pattern.fullmatch, marked))]
        if (
            len(fits) == 2
            and commas_likely_decimal
            and not any(map(_has_some_commas, zip(*rows[1:], strict=True)))
        ):
            fits = ["."]
        if len(fits) != 1:
            doubt = "" if fits else ", as other numbers are written differently"
            raise InputError(
                f"It is not clear whether the comma in {with_comma[:40]!r} is a decimal mark or groups "
                f"thousands{doubt}. Save the numbers with decimal points and no grouping."
            )
        cells = [cell.replace(fits[0], "").replace(",", ".") for cell in cells]
    return np.array([float(cell) if _is_plain_number(cell) else np.nan for cell in cells]).reshape(
        len(rows), -1
    )


def _has_some_commas(column: Sequence[str]) -> bool:
    """Three fixed decimals put a comma in every number, and grouping only in the large ones."""
    return len({"," in cell for cell in column}) > 1


def _tidy(cell: str) -> str:
    return _GROUPING_SPACE.sub("", cell.strip()).replace("−", "-")


def _is_plain_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
