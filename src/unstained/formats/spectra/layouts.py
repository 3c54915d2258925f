"""How a table of numbers holds its spectra: one in each column, one in each row, or one after another."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.spectra.labels import axis_kind, position_names, unit_of
from unstained.formats.spectra.stored import EXPORT, MIN_POINTS, Floats, SpectraFile, shared_axis
from unstained.formats.spectra.table import NO_TABLE, Table
from unstained.formats.text import is_number, parse_numbers
from unstained.specimen import is_axis

FORMAT = "text"
LONG_AXIS_POINTS = 30
"""So many numbers in order are an axis, for noise would turn back sooner."""
_RESULT = re.compile(r"dark ?subtracted|processed|^p$", re.IGNORECASE)
_NO_SPECTRUM = re.compile(
    r"\W*(dark|reference|background|baseline|blank|std\w*|sd|sigma|err\w*|uncertainty|noise)\W*(#\d+)?$",
    re.IGNORECASE,
)
_BLAND_UNIT = re.compile(r"\W{0,3}(a\.? ?u|arb[\w. ]*|counts?|cps|units?|)\W{0,3}", re.IGNORECASE)
_NOT_AN_AXIS = f"neither its first column nor its first row rises or falls throughout, as shifts do. {EXPORT}"


def arrange(table: Table, coordinates: list[str] | None = None) -> SpectraFile:
    """`coordinates` names the leading columns, where a header has declared them."""
    values, heading = table.values, table.above[-1] if table.above else []
    if values.shape[1] > 2 and np.array_equal(values[0], np.arange(values.shape[1])):
        values = values[1:]  # Column numbers, as a data frame writes them.
    lead = next((index for index, cell in enumerate(heading) if is_number(cell)), len(heading))
    axis = parse_numbers([heading[lead:]])[0] if heading[lead:] else np.empty(0)
    if _is_spectral(axis) and lead + len(axis) == values.shape[1]:
        is_labspec = coordinates or lead > 1 or (not heading[0] and len(axis) > len(values))
        if is_labspec or not _is_spectral(values[:, 0]):
            labels = coordinates if coordinates and len(coordinates) == lead else heading[:lead]
            return _in_rows(axis, values, labels, cut=bool(table.cut_line))
        if not axis_kind(heading[0]):
            raise InputError(f"either its first row or its first column could be the Raman shift. {EXPORT}")
    if len(values) > 1 and _is_spectral(values[0]) and not is_axis(values[1]):
        steps = np.abs(np.diff(values[0]))
        if steps[0] > 3 * steps[1] or steps[1] > 3 * steps[2]:
            raise InputError("the cells before its row of Raman shifts must be empty, or name coordinates.")
        return _in_rows(values[0].astype(np.float64), values[1:], [], cut=bool(table.cut_line))
    headings = _headings(table.above, values.shape[1])
    if (
        len(values) >= MIN_POINTS
        and 2 < values.shape[1] < 7
        and (values[:MIN_POINTS, 0] == values[0, 0]).all()
    ):
        return _one_after_another(values, headings, cut=bool(table.cut_line))
    if table.cut_line:
        raise InputError(
            f"the file is cut short in line {table.cut_line}. Copy or export it again; "
            "if that line is whole, end it with a line break."
        )
    return _in_columns(values, headings)


def _is_spectral(values: NDArray[Any]) -> bool:
    """Counts, times and distances start at 0 or 1, which Raman shifts and wavelengths hardly ever do."""
    return len(values) >= LONG_AXIS_POINTS and is_axis(values) and values[0] not in (0, 1)


def _headings(above: list[list[str]], width: int) -> list[str]:
    """Each column's name and unit, from the one or two lines above it."""
    if above and re.search(r"laser|excit|cent(er|re|ral)", above[-1][0], re.IGNORECASE):
        return [""] * width  # A setting in nm is not the axis's heading.
    if len(above) > 1 and not above[-1][0] and len(above[-2]) == width:
        above = above[:-1]
    rows: list[list[str]] = []
    for cells in reversed(above[-2:]):
        named = cells if len(cells) == width else [cell for cell in cells if cell.strip("# ")]
        if len(named) != width or named[0].endswith(("=", ":")):
            break
        rows.insert(0, named)
    if not rows and above and not re.search(r"[=:]", line := " ".join(above[-1])):
        # Headings with spaces in them cannot be matched to columns, but the first is still the axis.
        kinds = {axis_kind(word) for word in re.findall(r"[(\[][^)\]]{0,20}[)\]]|^\W*\w+", line[:200])} - {""}
        return ["nm" if "nm" in kinds else "cm-1" if "cm-1" in kinds else "", *[""] * (width - 1)]
    if len(rows) == 2 and all(map(_BLAND_UNIT.fullmatch, rows[1])) and axis_kind(rows[0][0]):
        del rows[1]
    if (len(rows) == 2 and not any(len(cell) < 12 and axis_kind(cell) for cell in rows[1])) or (
        len(rows) == 2 and any(map(is_number, rows[0]))
    ):
        del rows[0]
    return [
        column[0] if len(column) == 1 else f"{column[0]} ({column[1]})" for column in zip(*rows, strict=True)
    ] or [""] * width


def _in_columns(values: NDArray[Any], headings: list[str]) -> SpectraFile:
    # A spectrum can be called "sample (785 nm)", but only an axis runs one way.
    known = np.isfinite(values).all(axis=0)
    ordered = [
        is_axis(column if whole else column[np.isfinite(column)])
        for column, whole in zip(values.T[:2000], known, strict=False)
    ] + [False] * (values.shape[1] - 2000)
    kinds = [axis_kind(name) if one_way else "" for name, one_way in zip(headings, ordered, strict=True)]
    ranks = [
        (kind != "cm-1", kind != "nm", "shift" not in name.casefold() or not kind)
        for kind, name in zip(kinds, headings, strict=True)
    ]
    first = ranks.index(min(ranks))
    if not ordered[first]:
        raise InputError(_NOT_AN_AXIS)
    unit = unit_of(headings[first])
    twins = [
        index
        for index, one_way in enumerate(ordered)
        if one_way
        and (
            ranks[index] == ranks[first]
            if unit
            else np.array_equal(values.T[index], values.T[first], equal_nan=True)
        )
    ]
    # Before the axis, a column that runs one way numbers the rows.
    others = [
        index
        for index, kind in enumerate(kinds)
        if not kind and index not in twins and (index > first or (headings[index] and not ordered[index]))
    ]
    columns = [index for index in others if _RESULT.search(headings[index])] or [
        index for index in others if not _NO_SPECTRUM.match(headings[index])
    ]
    columns = columns or (others if len(kinds) == 2 else [])
    if len(values) >= LONG_AXIS_POINTS and 0 < sum(ordered[index] for index in columns) < len(columns):
        raise InputError(f"more than one column could be the axis. Give each a heading. {EXPORT}")
    if not columns:
        raise InputError(NO_TABLE)
    # Instruments leave out the pixels that lie beyond their calibrated range.
    present = np.flatnonzero(np.isfinite(values[:, first]) & ~np.isnan(values[:, columns[0]]))
    if len(present) < MIN_POINTS:
        raise InputError(NO_TABLE)
    values = values[present[0] : present[-1] + 1]
    axis = shared_axis([values[:, index].astype(np.float64) for index in twins])
    together = columns == list(range(columns[0], columns[-1] + 1))
    rows = values.T[columns[0] : columns[-1] + 1] if together else values.T[columns]
    return SpectraFile(FORMAT, axis, rows, unit, positions=_places([headings[index] for index in columns]))


def _places(headings: list[str]) -> dict[str, Floats]:
    """WITec ends a map's headings with (column/row)."""
    found = [re.search(r"\((\d{1,7})/(\d{1,7})\)", heading) for heading in headings]
    places = np.array([match.groups() for match in found if match], dtype=np.float64)
    return {"column": places[:, 0], "row": places[:, 1]} if len(places) == len(headings) > 1 else {}


def _in_rows(axis: Floats, values: NDArray[Any], labels: list[str], *, cut: bool) -> SpectraFile:
    lead = values[:, : len(labels)]
    missing = max(_unfinished(lead), int(cut))
    return SpectraFile(FORMAT, axis, values[:, len(labels) :], None, None, _named(lead, labels), missing)


def _one_after_another(values: NDArray[Any], headings: list[str], *, cut: bool) -> SpectraFile:
    """Each line has a spectrum's coordinates, one shift and one intensity."""
    shifts = values[:, -2]
    restarts = np.flatnonzero(shifts == shifts[0])
    points = int(restarts[1]) if len(restarts) > 1 else len(values)
    count, spare = divmod(len(values), points)
    if count == 1 and cut and not spare:
        raise InputError("the file is cut short in its first spectrum. Copy or export it again.")
    whole = values[: count * points].reshape(count, points, -1)
    if not (whole[:, :, :-2] == whole[:, :1, :-2]).all() or not (whole[:, :, -2] == shifts[:points]).all():
        raise InputError(f"its spectra have different axes or lengths. {EXPORT}")
    lead, unit = whole[:, 0, :-2], unit_of(headings[-2])
    missing = max(_unfinished(lead), int(cut or spare > 0))
    axis, positions = shifts[:points].astype(np.float64), _named(lead, headings[:-2])
    return SpectraFile(FORMAT, axis, whole[:, :, -1].copy(), unit, None, positions, missing)


def _named(lead: NDArray[Any], labels: list[str]) -> dict[str, Floats]:
    names = position_names(labels)
    return {
        name: column.astype(np.float64) * scale for (name, scale), column in zip(names, lead.T, strict=True)
    }


def _unfinished(coordinates: NDArray[Any]) -> int:
    """How many spectra are lacking from the last line of a map whose other lines are all alike."""
    if coordinates.shape[1] != 2:
        return 0
    for slow, fast in (coordinates.T, coordinates.T[::-1]):
        starts = np.flatnonzero(np.diff(slow)) + 1
        if len(starts) and (np.diff(starts, prepend=0) == starts[0]).all():
            last = fast[starts[-1] :]
            if len(last) < starts[0] and np.isin(last, fast[: starts[0]]).all():
                return int(starts[0]) - len(last)
    return 0
