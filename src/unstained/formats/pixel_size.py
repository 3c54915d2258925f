"""Turns what files say about their scale into microns, and tells a calibration from a placeholder."""

import math

_MICRONS = {
    "pm": 1e-6,
    "å": 1e-4,
    "nm": 1e-3,
    "nanometer": 1e-3,
    "nanometre": 1e-3,
    "um": 1.0,
    "μm": 1.0,
    "\\u00b5m": 1.0,  # ImageJ writes the escape itself, not the character.
    "micron": 1.0,
    "micrometer": 1.0,
    "micrometre": 1.0,
    "mm": 1e3,
    "millimeter": 1e3,
    "millimetre": 1e3,
    "cm": 1e4,
    "m": 1e6,
    "meter": 1e6,
    "in": 25_400.0,
    "inch": 25_400.0,
}
_PLACEHOLDER_DPI = (72, 96, 150, 300)
_FINEST_PRINT_UM = 20.0  # A printer's 1200 dpi is 21 µm.
_ABSURD_UM = 1e9


def microns(length: float, unit: str) -> float | None:
    """None for a unit that is no length, such as "pixel"."""
    scale = _MICRONS.get(unit.strip().casefold().removesuffix("s"))
    return None if scale is None else length * scale


def spacing_um(height: float, width: float, unit: str) -> tuple[float, float] | None:
    """A pixel's height and width, unless they are a placeholder that a converter has copied."""
    tall, wide = microns(height, unit), microns(width, unit)
    if tall is None or wide is None or not (0 < tall < _ABSURD_UM and 0 < wide < _ABSURD_UM):
        return None
    if any(math.isclose(25_400 / wide, dpi, rel_tol=1e-3) for dpi in _PLACEHOLDER_DPI):
        return None
    return tall, wide


def spacing_from_resolution(down: float, across: float, unit: str) -> tuple[float, float] | None:
    """The same from pixels per unit. A coarse one per inch or centimetre is a screen's or a printer's."""
    spacing = spacing_um(1 / down, 1 / across, unit) if down and across else None
    if spacing and unit in ("inch", "cm") and spacing[1] > _FINEST_PRINT_UM:
        return None
    return spacing
