"""A file's spectra as it holds them, and the limits on what it may declare."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError

Unit = Literal["cm-1", "nm"]
Floats = NDArray[np.float64]

MAX_FILE_BYTES = 4 * 2**30
MAX_SPECTRA = 2_000_000
MAX_POINTS = 1_000_000
MIN_POINTS = 8
MAX_AXIS_VALUE = 100_000
"""Above any Raman shift, and any wavelength in nm or wavenumber of the light itself."""
EXPORT = "Export it as text: a column of Raman shifts in cm⁻¹, and a column for each spectrum."
CUT_SHORT = "the file is cut short. Copy or export it again."


@dataclass(frozen=True, eq=False)
class SpectraFile:
    """Spectra in stored order, on the axis that the file has."""

    format: str
    axis: Floats
    intensities: NDArray[Any]
    axis_unit: Unit | None
    """None where the file does not say."""
    laser_nm: float | None = None
    positions: Mapping[str, Floats] = field(default_factory=dict)
    missing: int = 0
    phantom: bool = False


def check_counts(spectra: int, points: int) -> None:
    """Call before allocating anything on a header's word."""
    if not (1 <= spectra <= MAX_SPECTRA and MIN_POINTS <= points <= MAX_POINTS):
        raise InputError(
            f"it declares {spectra:,} spectra of {points:,} points; the limits are 1 to {MAX_SPECTRA:,} "
            f"spectra of {MIN_POINTS} to {MAX_POINTS:,} points."
        )


def check_axis_size(axis: Floats) -> None:
    """A lost decimal mark would otherwise stretch the grid on which spectra are compared."""
    if (largest := np.abs(axis).max()) > MAX_AXIS_VALUE:
        raise InputError(
            f"its axis reaches {largest:g}; the limit is {MAX_AXIS_VALUE:,}. Is a decimal mark missing?"
        )


def shared_axis(axes: list[Floats]) -> Floats:
    first = axes[0]
    if not all(axis.shape == first.shape and np.allclose(axis, first, rtol=1e-6) for axis in axes[1:]):
        raise InputError("its spectra have different axes. Export each as a file of its own.")
    return first


def raster(count: int, per_row: int) -> dict[str, Floats]:
    """The places of spectra that were taken row by row."""
    row, column = np.divmod(np.arange(count, dtype=np.float64), per_row)
    return {"column": column, "row": row}
