"""What an instrument measured: spectra, images, and the specimen that they belong to."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unstained.errors import InputError

ABSURD_UM = 1e9
LASERS_NM = (190.0, 1600.0)
POSITIONS = ("x_um", "y_um", "z_um", "time_s", "column", "row", "series")
"""`column` and `row` place a map whose step is unknown; `series` is a coordinate that has no name."""


@dataclass(frozen=True, eq=False, init=False)
class Spectra:
    """Raman spectra on one axis, a spectrum in each row. The axis is held in ascending order.

    Single-precision intensities stay so, and are not copied, since one map can fill most of the memory.
    """

    shift_cm1: NDArray[np.float64]
    intensities: NDArray[np.floating]
    positions: Mapping[str, NDArray[np.float64]]
    """Where or when each spectrum was taken, under names from `POSITIONS`."""
    missing: int
    """How many more spectra were planned, if the acquisition was interrupted: at least 1 if it was."""
    phantom: bool

    def __init__(
        self,
        shift_cm1: ArrayLike,
        intensities: ArrayLike,
        *,
        positions: Mapping[str, ArrayLike] | None = None,
        missing: int = 0,
        phantom: bool = False,
    ) -> None:
        axis, rows = np.asarray(shift_cm1, dtype=np.float64), np.atleast_2d(intensities)
        rows = rows if rows.dtype == np.float32 else np.asarray(rows, dtype=np.float64)
        if axis.ndim != 1 or rows.ndim != 2 or rows.shape[1] != axis.size:
            raise InputError(
                f"Intensities of shape {rows.shape} do not fit an axis of shape {axis.shape}: "
                "give one spectrum in each row, with a value for each Raman shift."
            )
        if axis.size < 2 or not len(rows):
            raise InputError("Spectra need at least one spectrum of at least two points.")
        if not is_axis(axis):
            raise InputError("The Raman shifts must rise or fall throughout, with no repeats or gaps.")
        if axis[1] < axis[0]:
            axis, rows = axis[::-1], rows[:, ::-1]
        places = {name: np.asarray(values, dtype=np.float64) for name, values in (positions or {}).items()}
        for name, values in places.items():
            if name not in POSITIONS:
                raise InputError(f"There is no position {name!r}. Choose from {', '.join(POSITIONS)}.")
            if values.shape != (len(rows),) or not (np.abs(values) < 1e15).all():
                raise InputError(f"The position {name} needs a number for each of the {len(rows)} spectra.")
        object.__setattr__(self, "shift_cm1", np.ascontiguousarray(axis))
        object.__setattr__(self, "intensities", rows)
        object.__setattr__(self, "positions", places)
        object.__setattr__(self, "missing", missing)
        object.__setattr__(self, "phantom", phantom)

    def __len__(self) -> int:
        return len(self.intensities)

    def with_intensities(self, intensities: ArrayLike) -> "Spectra":
        """Other intensities on the same axis, taken at the same positions."""
        return replace(self, intensities=np.asarray(intensities))


def is_axis(values: NDArray[np.floating]) -> bool:
    """Whether the values are finite, and rise or fall throughout."""
    after, before = values[1:], values[:-1]
    return bool(np.isfinite(values).all() and ((after > before).all() or (after < before).all()))


@dataclass(frozen=True)
class Spectrometer:
    """What the user says of the instrument that wrote some spectra files."""

    laser_nm: float | None = None
    """Converts an axis of wavelengths to Raman shift. It overrides the files' own laser line."""
    calibration: str | os.PathLike[str] | None = None
    """A file with this instrument's spectrum of polystyrene or silicon, by which to correct the axis."""

    def __post_init__(self) -> None:
        if self.laser_nm is not None and not LASERS_NM[0] <= self.laser_nm <= LASERS_NM[1]:
            raise InputError(f"The laser's wavelength is given in nm, such as 532, not {self.laser_nm:g}.")


AS_FILED = Spectrometer()


@runtime_checkable
class PixelSource(Protocol):
    """Pixels that are fetched by region, such as a file on disk or a mosaic blended on demand."""

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Planes (depths and times), channels, rows and columns."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the pixels that `read` returns."""

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> NDArray[Any]:
        """One region as CYX. The slices have a start and a stop inside the image, and no step."""


@dataclass(frozen=True, eq=False)
class ArraySource:
    """Pixels in an array or memory map of planes, channels, rows and columns."""

    pixels: NDArray[Any]

    @property
    def shape(self) -> tuple[int, int, int, int]:
        planes, channels, rows, columns = self.pixels.shape
        return planes, channels, rows, columns

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.pixels.dtype

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> NDArray[Any]:
        return self.pixels[plane, list(channels), rows, columns]


@dataclass(frozen=True, eq=False, init=False)
class Image:
    """A frame, stack or mosaic. It is read by region, since one mosaic can be larger than memory.

    `pixels` is YX, CYX, planes x CYX, or a `PixelSource`. `depths_um` has one entry for each plane.
    """

    source: PixelSource
    pixel_size_um: float | None
    channel_names: tuple[str, ...]
    depths_um: tuple[float, ...] | None
    phantom: bool

    def __init__(
        self,
        pixels: ArrayLike | PixelSource,
        pixel_size_um: float | None = None,
        *,
        channel_names: Sequence[str] = (),
        depths_um: Sequence[float] | None = None,
        phantom: bool = False,
    ) -> None:
        if pixel_size_um is not None and not 0 < pixel_size_um < ABSURD_UM:
            raise InputError(f"A pixel size must be a positive number of microns, not {pixel_size_um}.")
        object.__setattr__(self, "source", pixels if isinstance(pixels, PixelSource) else _wrap(pixels))
        object.__setattr__(self, "pixel_size_um", pixel_size_um)
        object.__setattr__(self, "channel_names", tuple(channel_names))
        object.__setattr__(self, "depths_um", None if depths_um is None else tuple(depths_um))
        object.__setattr__(self, "phantom", phantom)

    @property
    def planes(self) -> int:
        return self.source.shape[0]

    @property
    def channels(self) -> int:
        return self.source.shape[1]

    @property
    def height(self) -> int:
        return self.source.shape[2]

    @property
    def width(self) -> int:
        return self.source.shape[3]

    def read(
        self,
        plane: int = 0,
        channels: Sequence[int] | None = None,
        rows: slice = slice(None),
        columns: slice = slice(None),
    ) -> NDArray[Any]:
        """One region of one plane, as CYX. As in NumPy, a slice that runs past the far edge is cut short."""
        return self.source.read(
            plane,
            range(self.channels) if channels is None else channels,
            slice(*rows.indices(self.height)[:2]),
            slice(*columns.indices(self.width)[:2]),
        )

    def channel_indices(self, wanted: Sequence[str]) -> list[int]:
        """Resolve channel names (in any letter case) or indices from 0."""
        known = {str(index): index for index in range(self.channels)}
        known = {name.casefold(): index for index, name in enumerate(self.channel_names)} | known
        for name in wanted:
            if name.casefold() not in known:
                names = f" ({', '.join(self.channel_names)})" if self.channel_names else ""
                raise InputError(
                    f"There is no channel {name!r}: this image has {self.channels}{names}, counted from 0."
                )
        return [known[name.casefold()] for name in wanted]


def _wrap(pixels: ArrayLike) -> ArraySource:
    array = np.asarray(pixels)
    if not 2 <= array.ndim <= 4 or not array.size or array.dtype.kind not in "buif":
        raise InputError(f"Pixels must be numbers laid out as YX or CYX, not {array.dtype} {array.shape}.")
    if array.ndim > 2 and array.shape[-1] <= 4 < array.shape[-3]:
        raise InputError(f"Pixels of shape {array.shape} have their channels last: move them first (CYX).")
    return ArraySource(array[(None,) * (4 - array.ndim)])


@dataclass(frozen=True, eq=False)
class Specimen:
    """One piece of tissue from one patient: everything that was measured on it."""

    name: str
    parts: tuple[Image | Spectra, ...]

    @property
    def phantom(self) -> bool:
        return any(part.phantom for part in self.parts)

    @property
    def images(self) -> list[Image]:
        """The parts, for a method that works on images."""
        return self._parts_of(Image, "spectra, but images are needed")

    @property
    def spectra(self) -> list[Spectra]:
        """The parts, for a method that works on spectra."""
        return self._parts_of(Spectra, "images, but spectra are needed")

    def _parts_of(self, kind: type, complaint: str) -> list[Any]:
        if not all(isinstance(part, kind) for part in self.parts):
            raise InputError(f"{self.name} holds {complaint}.")
        return list(self.parts)
