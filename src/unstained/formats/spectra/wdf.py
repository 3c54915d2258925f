"""Renishaw WiRE files: a chain of blocks, each with a name and a size."""

import numpy as np

from unstained.errors import InputError
from unstained.formats.spectra.binary import Binary
from unstained.formats.spectra.stored import CUT_SHORT, EXPORT, Floats, SpectraFile, Unit, check_counts

MAX_BLOCKS = 100_000
_AXIS_FOR_EACH_SPECTRUM = 0b1001
_SHIFT, _WAVENUMBER, _NANOMETRE = 1, 2, 3
_ORIGINS = {3: "x_um", 4: "y_um", 5: "z_um", 11: "time_s", 18: "time_s"}
_FILETIME = 24
# From WiRE's units to microns or seconds.
_SCALES = {3: 1e-3, 5: 1.0, 8: 1e3, 9: 1e6, 12: 1.0, 13: 1e-3, 14: 3600.0, 25: 1e-6}
_PRIMARY = 1 << 31


def is_wdf(start: bytes) -> bool:
    return start.startswith(b"WDF1")


def read_wdf(file: Binary) -> SpectraFile:
    (flags,) = file.fields(16, "<Q")
    points, planned, taken, _, tracks, axis_points, origins = file.fields(60, "<IQQIIII")
    (laser_cm1,) = file.fields(156, "<f")
    if flags & _AXIS_FOR_EACH_SPECTRUM or tracks > 1 or axis_points != points:
        raise InputError(f"it holds a detector image or several tracks, not spectra on one axis. {EXPORT}")
    if not taken:
        raise InputError("the acquisition was interrupted before any spectrum was finished.")
    check_counts(max(planned, taken), points)
    blocks = _blocks(file)
    if not {b"DATA", b"XLST", *[b"ORGN"] * bool(origins)} <= blocks.keys():
        raise InputError(CUT_SHORT)
    axis = blocks[b"XLST"].array(8, "<f4", points).astype(np.float64)
    return SpectraFile(
        "Renishaw wdf",
        axis,
        blocks[b"DATA"].array(0, "<f4", taken * points).reshape(taken, points),
        _unit(blocks[b"XLST"].fields(4, "<I")[0], axis),
        1e7 / laser_cm1 if laser_cm1 > 0 else None,
        _positions(blocks[b"ORGN"], max(planned, taken), taken) if origins else {},
        max(planned - taken, 0),
    )


def _blocks(file: Binary) -> dict[bytes, Binary]:
    blocks: dict[bytes, Binary] = {}
    offset = 0
    for _ in range(MAX_BLOCKS):
        if not file.data[offset : offset + 16].any():
            return blocks
        name, _, size = file.fields(offset, "<4sIQ")
        blocks.setdefault(name, file.part(offset + 16, size - 16))
        offset += size
    raise InputError(f"it has more than {MAX_BLOCKS:,} blocks, so it is damaged.")


def _unit(code: int, axis: Floats) -> Unit:
    if code not in (_SHIFT, _WAVENUMBER, _NANOMETRE):
        raise InputError(f"its axis is neither Raman shift nor wavelength. {EXPORT}")
    # WiRE's own library calls code 2 "wavenumber (nm)". Visible light cannot be mistaken between the two.
    return "nm" if code == _NANOMETRE or (code == _WAVENUMBER and axis.max() < 3000) else "cm-1"


def _positions(block: Binary, room: int, taken: int) -> dict[str, Floats]:
    """Each spectrum's own coordinates, since a map may run in any order."""
    (count,) = block.fields(0, "<I")
    size = 24 + 8 * room
    lists, positions = block.part(4, count * size), {}
    for offset in range(0, len(lists), size):
        kind, unit = lists.fields(offset, "<II")
        name, values = _ORIGINS.get(kind & ~_PRIMARY), lists.array(offset + 24, "<f8", taken)
        if name == "time_s" and unit == _FILETIME:
            ticks = values.view("<i8")
            positions[name] = (ticks - ticks[0]) / 1e7
        elif name and unit in _SCALES:
            positions[name] = values * _SCALES[unit]
        elif kind & _PRIMARY:
            positions["series"] = values.copy()
    return positions
