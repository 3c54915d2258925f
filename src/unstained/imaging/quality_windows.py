"""Tells tissue from noise by the power spectra of small windows spread over a field."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

WINDOW_PX = 64
SMALLEST_PX = 32
FINER_THAN_TISSUE_PX = 5

# Bands, as shares of the Nyquist frequency.
_COARSE = (0.045, 0.19)
_COARSEST = (0.04, 0.13)
_MIDDLE = (0.25, 0.5)
_RING_EDGES = (0.02, 0.045, 0.08, 0.11, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5)
_NOISE_ONLY_ABOVE = 0.8

_RISE_OF_SMEAR = 6.0
_RISE_OF_INTERPOLATION = 1.6
_TINY = 1e-14
_PEAK_RATIO = 8.0
_PEAK_REACH = 3
"""Bins from a pure tone to the first that a Hann window leaves clear of it."""


@dataclass(frozen=True, eq=False)
class _Plan:
    """All that depends only on the window's side."""

    taper: NDArray[np.float32]
    plane: NDArray[np.float32]
    """An orthonormal basis, a row each, for a window's level and tilt."""
    radius: NDArray[np.float64]
    twins: NDArray[np.float32]
    """How many bins of the whole spectrum each bin of the half spectrum stands for."""
    rings: list[NDArray[np.intp]]
    high_rows: NDArray[np.bool_]
    high_columns: NDArray[np.bool_]

    def band(self, low: float, high: float) -> NDArray[np.intp]:
        return np.flatnonzero((self.radius >= low) & (self.radius < high))


@cache
def _plan(side: int) -> _Plan:
    hann = np.hanning(side + 1)[:-1]
    taper = np.outer(hann, hann)
    rows, columns = np.indices((side, side)).reshape(2, -1)
    plane = np.linalg.qr(np.stack([np.ones(side * side), rows, columns], axis=1))[0].T
    down, along = np.abs(2 * np.fft.fftfreq(side)), 2 * np.fft.rfftfreq(side)
    radius = np.hypot(down[:, None], along)
    rings = [np.flatnonzero((radius >= low) & (radius < high)) for low, high in pairwise(_RING_EDGES)]
    return _Plan(
        # Scaled so that the power sums to the window's variance.
        taper=(taper / np.sqrt((taper**2).sum()) / side).astype(np.float32),
        plane=plane.astype(np.float32),
        radius=radius,
        twins=np.where((along > 0) & (along < 1), 2, 1) * np.ones((side, 1), dtype=np.float32),
        rings=[ring for ring in rings if ring.size],
        high_rows=down > _NOISE_ONLY_ABOVE,
        high_columns=along > _NOISE_ONLY_ABOVE,
    )


def _median(values: NDArray[Any], axis: int = -1) -> NDArray[Any]:
    """The upper median. On arrays this small, `np.median` spends most of its time on checks."""
    return np.asarray(np.sort(values, axis=axis).take(values.shape[axis] // 2, axis=axis))


def _power(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The half spectra of square windows. OpenCV's transform is five times NumPy's speed at this size."""
    count, side, _ = windows.shape
    by_rows = cv2.DFT_ROWS | cv2.DFT_COMPLEX_OUTPUT
    along = cv2.dft(windows.reshape(-1, side), flags=by_rows).view(np.complex64).reshape(count, side, side)
    turned = np.ascontiguousarray(along[..., : side // 2 + 1].swapaxes(1, 2))
    both = cv2.dft(turned.view(np.float32).reshape(-1, side, 2), flags=by_rows).reshape(count, -1, side, 2)
    return np.ascontiguousarray((both[..., 0] ** 2 + both[..., 1] ** 2).swapaxes(1, 2), np.float32)


class Windows:
    """A grid of windows over one field (CYX, at least `SMALLEST_PX` a side), with its channels summed."""

    def __init__(self, pixels: NDArray[Any], most_a_side: int | None) -> None:
        side = min(WINDOW_PX, *pixels.shape[1:])
        tops, lefts = (_starts(length, side, most_a_side) for length in pixels.shape[1:])
        views = sliding_window_view(pixels, (side, side), axis=(1, 2))
        values = views[:, tops[:, None], lefts].sum(axis=0, dtype=np.float32).reshape(-1, side * side)
        self.grid = len(tops), len(lefts)
        self._plan = plan = _plan(side)
        # Any unit will do, and this one keeps powers within float32 and constant windows at exactly zero.
        scale = np.float32(np.ptp(values) or 1)
        first = values[:, :1].copy()
        values -= first
        values /= scale
        # Uneven illumination is not tissue.
        trend = values @ plan.plane.T
        values -= trend @ plan.plane
        self._levels = first[:, 0] / scale + trend[:, 0] * plan.plane[0, 0]
        self._values = values
        self._power = _power(values.reshape(-1, side, side) * plan.taper)
        self._pooled = power = self._power.mean(axis=0)
        # Analogue detectors smear noise along the scan line, so its floor is taken in bands along each axis.
        self._floors = _median(power[plan.high_rows], 0)[None], _median(power[:, plan.high_columns])[:, None]
        self.signal, self.noise = self._variances()

    def __len__(self) -> int:
        return len(self._power)

    def rises(self) -> NDArray[np.float64]:
        """Each window's coarse power over its middling power: 1 for noise, more where there is structure."""
        return self._rise(self._power, _COARSE)

    def common_rise(self, among: NDArray[np.bool_] | None = None) -> float:
        """The same for all or some windows together, which shows far fainter structure."""
        power = self._pooled if among is None else self._power[among].mean(axis=0)
        return float(self._rise(power[None], _COARSEST)[0])

    def like(self, these: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which windows have about the level and the contrast of these."""
        variances = self._power.reshape(len(self), -1) @ self._plan.twins.ravel()
        level, variance = _median(self._levels[these]), _median(variances[these])
        return np.asarray(((self._levels - level) ** 2 < 4 * self.signal) & (variances > variance / 3))

    def weaker_than(self, ratio: float) -> NDArray[np.bool_]:
        """Which windows have less than this ratio of signal to noise, roughly, and are darker than most."""
        plan, power = self._plan, self._power.reshape(len(self), -1)
        low, high = plan.band(0, _MIDDLE[1]), plan.band(_NOISE_ONLY_ABOVE, 1)
        floor = _median(power[:, high]) / np.log(2)  # The median of an exponential distribution.
        signal = (power[:, low] - floor[:, None]) @ plan.twins.flat[low]
        darker = self._levels < (self._levels.min() + self._levels.max()) / 2
        return np.asarray(darker & (signal < ratio * floor * plan.twins.sum()))

    def _rise(self, power: NDArray[Any], band: tuple[float, float]) -> NDArray[np.float64]:
        power = power.reshape(len(power), -1)
        coarse, middle = self._plan.band(*band), self._plan.band(*_MIDDLE)
        rise = _median(power[:, coarse]) / np.maximum(_median(power[:, middle]), _TINY)
        # Smeared or interpolated noise rises too, by as much as its floors do.
        floor = (self._floors[0].astype(np.float64) * self._floors[1]).ravel()
        most = _RISE_OF_SMEAR if self.signal < self.noise else _RISE_OF_INTERPOLATION
        excused = np.clip(_median(floor[coarse]) / max(_median(floor[middle]), _TINY**2), 1, most)
        return np.asarray(rise / excused, dtype=np.float64)

    def _variances(self) -> tuple[float, float]:
        """Of signal and noise, by the worse of the two axes. Medians keep periodic pickup out of both."""
        plan, power, floors = self._plan, self._pooled, self._floors
        excess = np.stack([(power - floor).ravel() for floor in floors])
        signals = np.sum([_median(excess[:, ring]) * plan.twins.flat[ring].sum() for ring in plan.rings], 0)
        noises = np.array([(floor * plan.twins).sum() for floor in floors])
        worse = 0 if signals[0] * noises[1] <= signals[1] * noises[0] else 1
        return max(float(signals[worse]), 0.0), float(noises[worse])

    def pickup(self) -> float:
        """The variance in sharp spectral peaks that most windows share, as those of fibres are not."""
        power = _median(self._power, 0)
        beside = np.pad(power, ((0, 0), (_PEAK_REACH, _PEAK_REACH)), mode="reflect")
        around = np.maximum(beside[:, : -2 * _PEAK_REACH], beside[:, 2 * _PEAK_REACH :])
        # Bands across the scan lines peak on the vertical axis, where a straight edge has a ridge instead.
        axis = power[:, :_PEAK_REACH]
        around[:, :_PEAK_REACH] = np.maximum(np.roll(axis, _PEAK_REACH, 0), np.roll(axis, -_PEAK_REACH, 0))
        peaks = (power > _PEAK_RATIO * around) & (self._plan.radius > 0.1)
        return float((power * self._plan.twins)[peaks].sum())

    def noise_grain_px(self) -> float | None:
        """The size of the grain, if this is noise that was enlarged or blurred and so has lost its floor.

        Such noise has a level spectrum from the size of the whole field down to that of its grain, where
        tissue has more to show the coarser one looks. Grain as large as cells cannot be told from tissue.
        """
        plan = self._plan
        means = np.array([self._pooled.flat[ring].mean() for ring in plan.rings])
        variances = np.cumsum(means * [ring.size for ring in plan.rings])
        middle = int(np.searchsorted(variances, variances[-1] / 2))
        grain_px = float(1 / plan.radius.flat[plan.rings[middle]].mean())
        if middle < 2 or grain_px > (9 if len(self) >= 9 else 7):
            return None
        # Under a level spectrum, the variance of the windows' means is the power in one bin.
        if (
            means[:2].mean() > 2.5 * means[middle - 1 : middle + 1].mean()
            or self._levels.var() > 4 * means[1]
        ):
            return None
        squares = self._values**2
        symmetric = abs((squares * self._values).mean()) < 0.2 * squares.mean() ** 1.5
        return grain_px if symmetric or grain_px < FINER_THAN_TISSUE_PX else None


def _starts(length: int, side: int, most: int | None) -> NDArray[np.intp]:
    """Where windows start, each in the middle of an equal share of the length."""
    count = min(round(length / side), most or length)
    centres = (np.arange(count) + 0.5) * length / count
    return np.asarray(np.clip(centres - side / 2, 0, length - side), dtype=np.intp)
