"""What instruments call their axes, coordinates and lasers."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from unstained.errors import InputError
from unstained.formats.spectra.stored import EXPORT, Unit
from unstained.specimen import LASERS_NM

Kind = Literal["cm-1", "nm", "pixel", "other", ""]

# A unit outranks a name, as in "Raman shift (nm)".
_KINDS: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("cm-1", re.compile(r"1\s?/\s?cm|cm\W{0,3}[-−–⁻]\s?[1¹]|cm_1|cm1\b")),
    ("nm", re.compile(r"(^|[(\[/_,]\s?|\bin )nm\W*$|nanomet")),
    ("other", re.compile(r"(^|[(\[/_]\s?)(m?ev|[µμu]m|[gt]hz)\W*$|micromet|^\W*energy")),
    ("cm-1", re.compile(r"shift|wave[ _]?number")),
    ("nm", re.compile(r"wave[ _]?length|lambda|λ")),
    ("pixel", re.compile(r"^\W*(pixels?|px|index|channel|bin|point|diode)s?(\W|_|$)")),
)
_COORDINATE = re.compile(
    r"\W*(?:pos(?:ition)?\W?|stage\W?)?(x|y|z|depth|length|distance|time|t|column|row)(?![a-z])"
)
_NAMES = {"x": "x_um", "length": "x_um", "distance": "x_um", "y": "y_um", "z": "z_um", "depth": "z_um"}
_NAMES |= {"time": "time_s", "t": "time_s", "column": "column", "row": "row"}
_SCALES = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_UNNAMED = {1: ["series"], 2: ["x_um", "y_um"], 3: ["x_um", "y_um", "z_um"]}
_LASER = re.compile(
    r"(raman)?(laser|excitation|exc)(wavelength|line|wavenumber|frequency)?(nm|cm1)?|ramanfreq"
)


def axis_kind(label: str) -> Kind:
    """What kind of axis a heading or a unit names, if any."""
    text = label.strip().casefold()[:100]
    return next((kind for kind, pattern in _KINDS if pattern.search(text)), "")


def unit_of(label: str) -> Unit | None:
    """The unit of an axis with this label. One that cannot give Raman shift is refused."""
    kind = axis_kind(label)
    if kind in ("pixel", "other"):
        raise InputError(f"its axis is in {label.strip()!r}, not Raman shift or nm. {EXPORT}")
    return "nm" if kind == "nm" else "cm-1" if kind == "cm-1" else None


def position_names(labels: Sequence[str]) -> list[tuple[str, float]]:
    """The name of each coordinate, and the factor that brings it to microns or seconds."""
    named = []
    for label in map(str.casefold, labels):
        match, unit = _COORDINATE.match(label), re.search(r"[(\[_/]\s?(\w+)\W*$", label[:100])
        named.append((_NAMES[match[1]] if match else "series", _SCALES.get(unit[1], 1.0) if unit else 1.0))
    if len(dict(named)) == len(named):
        return named
    if len(labels) not in _UNNAMED or any(name != "series" for name, _ in named):
        raise InputError(f"it is not clear which of its leading columns are x and y. {EXPORT}")
    return [(name, 1.0) for name in _UNNAMED[len(labels)]]


def first_number(text: str) -> float | None:
    match = re.search(r"\d{1,15}([.,]\d+)?([eE][-+]?\d{1,2})?", text)
    return float(match[0].replace(",", ".")) if match else None


def key_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def laser_among(settings: Mapping[str, str]) -> float | None:
    """The laser line in nm, from settings that give it as a wavelength or a wavenumber."""
    for name, value in settings.items():
        if _LASER.fullmatch(key_of(name)) and (number := first_number(value)):
            laser_nm = number if number < LASERS_NM[1] else 1e7 / number
            if LASERS_NM[0] <= laser_nm <= LASERS_NM[1] and not re.search(r"\d\s?m?W\b", value):
                return laser_nm
    return None
