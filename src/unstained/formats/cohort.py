"""The cohort sheet: which files or spectra belong to which patient, and under which label."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from unstained.errors import InputError
from unstained.formats.sheet import SUFFIXES, Sheet, cell_text, column_key, has_heading, read_sheet
from unstained.formats.spectra.stored import check_axis_size
from unstained.formats.text import is_number, parse_numbers
from unstained.specimen import Spectra

COLUMNS = ("patient", "label", "path", "specimen", "pixel_size_um", "site", "mask", "laser_nm", "calibration")
AMOUNTS = {"pixel_size_um": ("pixel size", "microns"), "laser_nm": ("laser line", "nanometres")}


@dataclass(frozen=True, eq=False)
class Row:
    """One row of the sheet. It has either a path or a spectrum."""

    number: int
    patient: str
    specimen: str
    label: str
    site: str
    path: Path | None
    spectrum: Spectra | None
    pixel_size_um: float | None
    mask: Path | None
    laser_nm: float | None
    calibration: Path | None


@dataclass(frozen=True, eq=False)
class Entry:
    """The rows of one specimen."""

    patient: str
    specimen: str
    label: str
    site: str
    rows: tuple[Row, ...]


@dataclass(frozen=True, eq=False)
class Cohort:
    """A sheet's specimens, and everything that is wrong with it."""

    path: Path
    entries: list[Entry]
    problems: list[str]


def is_cohort(path: Path) -> bool:
    """Whether this is a sheet of patients, rather than data."""
    if path.is_dir():
        from unstained.formats.opensrh import is_opensrh

        return is_opensrh(path)
    return path.is_file() and path.suffix.lower() in SUFFIXES and has_heading(path, ("patient", "label"))


def read_cohort(path: Path) -> Cohort:
    """Read and check the whole sheet. Only one whose columns cannot be used is refused here."""
    sheet = _opensrh_sheet(path) if path.is_dir() else read_sheet(path, COLUMNS)
    folder = path if path.is_dir() else path.parent
    shifts = [index for index, heading in enumerate(sheet.header) if is_number(heading)]
    cells = _named_cells(path, sheet, has_spectra=len(shifts) > 1)
    problems: list[tuple[int, str]] = []
    spectra = {} if "path" in cells else _spectra(path, sheet, shifts, problems)
    for name in {"patient", "specimen", "label", "site"} & cells.keys():
        cells[name] = _one_spelling(cells[name])
    rows = []
    for index, number in enumerate(sheet.rows):
        values = {name: column[index] for name, column in cells.items()}
        row, faults = _row(number, values, folder, spectra.get(number))
        if any(sheet.rows[number][len(sheet.header) :]):
            faults.append("it has more cells than the header; quote any text that holds the separator")
        problems += [(number, fault) for fault in faults]
        rows.append(row)
    entries = _entries([row for row in rows if row.patient and row.label], problems)
    problems += _repeated_paths(rows)
    return Cohort(path, entries, [f"row {number}: {fault}" for number, fault in sorted(problems)])


def _opensrh_sheet(folder: Path) -> Sheet:
    from unstained.formats.opensrh import is_opensrh, opensrh_rows

    if not is_opensrh(folder):
        raise InputError(
            f"{folder} is a folder, not a sheet. `unstained cohort` drafts a sheet from a folder."
        )
    header = ["patient", "specimen", "label", "path"]
    rows = enumerate(opensrh_rows(folder.resolve()), 1)
    return Sheet(header, {number: [str(row[name]) for name in header] for number, row in rows})


def _named_cells(path: Path, sheet: Sheet, *, has_spectra: bool) -> dict[str, list[str]]:
    keys = [column_key(heading) for heading in sheet.header]
    problems = [f"there are {keys.count(name)} `{name}` columns" for name in COLUMNS if keys.count(name) > 1]
    if "patient" not in keys:
        problems.append(
            "there is no `patient` column, and honest validation needs to know whose tissue is whose"
        )
    if "label" not in keys:
        problems.append("there is no `label` column")
    if "path" not in keys and not has_spectra:
        problems.append("there is neither a `path` column nor spectra under headings of Raman shifts")
    if not sheet.rows:
        problems.append("there are no rows below the header")
    if problems:
        raise InputError.listing(f"{path} cannot be used:", problems)
    columns = {name: keys.index(name) for name in COLUMNS if name in keys}
    return {name: [cell_text(row[index]) for row in sheet.rows.values()] for name, index in columns.items()}


def _one_spelling(cells: list[str]) -> list[str]:
    """Respell names that differ only in case, spacing or Unicode form, lest one patient become two."""
    spelling: dict[str, str] = {}
    keys = [" ".join(normalize("NFKC", cell).casefold().split()) for cell in cells]
    for (key, cell), _ in Counter(zip(keys, cells, strict=True)).most_common():
        spelling.setdefault(key, " ".join(cell.split()))
    return [spelling[key] for key in keys]


def _spectra(
    path: Path, sheet: Sheet, shifts: list[int], problems: list[tuple[int, str]]
) -> dict[int, Spectra]:
    try:
        table = parse_numbers(
            [[cells[index] for index in shifts] for cells in (sheet.header, *sheet.rows.values())],
            commas_likely_decimal=sheet.separator == ";",
        )
        check_axis_size(table[0])
        spectra = {n: Spectra(table[0], values) for n, values in zip(sheet.rows, table[1:], strict=True)}
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for (number, cells), values in zip(sheet.rows.items(), table[1:], strict=True):
        bad = np.flatnonzero(~np.isfinite(values))
        if len(bad):
            column = shifts[bad[0]]
            more = f", and {len(bad) - 1} more" if len(bad) > 1 else ""
            problems.append(
                (number, f"{cells[column][:40]!r} at {sheet.header[column][:40]} cm⁻¹ is not a number{more}")
            )
    return spectra


def _row(
    number: int, values: dict[str, str], folder: Path, spectrum: Spectra | None
) -> tuple[Row, list[str]]:
    faults = [f"the {name} is missing" for name in ("patient", "label", "path") if values.get(name) == ""]
    named = [name for name in ("path", "mask", "calibration") if values.get(name)]
    paths = {name: folder / values[name].replace("\\", "/") for name in named}
    # Unlike Path.exists, this answers for a name that the file system cannot even hold.
    paths = {name: path for name, path in paths.items() if os.path.exists(path)}  # noqa: PTH110
    faults += [f"the {name} {values[name]} does not exist" for name in named if name not in paths]
    amounts = {
        name: float(parse_numbers([[values[name].replace(",", ".")]])[0, 0])
        for name in AMOUNTS
        if values.get(name)
    }
    faults += [
        f"the {what} {values[name][:40]!r} is not a positive number of {unit}"
        for name, (what, unit) in AMOUNTS.items()
        if not 0 < amounts.get(name, 1) < np.inf
    ]
    row = Row(
        number=number,
        patient=values["patient"],
        specimen=values.get("specimen") or values.get("path", "").replace("\\", "/") or f"row {number}",
        label=values["label"],
        site=values.get("site", ""),
        path=paths.get("path"),
        spectrum=spectrum,
        pixel_size_um=amounts.get("pixel_size_um"),
        mask=paths.get("mask"),
        laser_nm=amounts.get("laser_nm"),
        calibration=paths.get("calibration"),
    )
    return row, faults


def _entries(rows: Iterable[Row], problems: list[tuple[int, str]]) -> list[Entry]:
    specimens = defaultdict(list)
    for row in rows:
        specimens[row.patient, row.specimen].append(row)
    entries = []
    for first, *others in specimens.values():
        problems += [
            (
                row.number,
                f"specimen {row.specimen} is {row.label} here but {first.label} in row {first.number}",
            )
            for row in others
            if row.label != first.label
        ]
        entries.append(Entry(first.patient, first.specimen, first.label, first.site, (first, *others)))
    return entries


def _repeated_paths(rows: Iterable[Row]) -> list[tuple[int, str]]:
    first: dict[str, int] = {}
    return [
        (row.number, f"{row.path.name} is already in row {earlier}")
        for row in rows
        if row.path and (earlier := first.setdefault(os.path.realpath(row.path), row.number)) != row.number
    ]
