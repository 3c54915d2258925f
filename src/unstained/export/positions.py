"""Joins a case's diagnoses to a sheet of where each biopsy was taken."""

from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np

from unstained.errors import InputError
from unstained.export.slicer import Biopsy, coordinate_system
from unstained.formats.named_rows import read_named_rows
from unstained.formats.text import parse_numbers
from unstained.report.record import Record, diagnosis_folders, read_record

_AXES = ("x", "y", "z")
_COLUMNS = {"specimen": ("biopsy",), "coordinates": ("coordinate_system",)} | {
    axis: (f"{axis}_mm",) for axis in _AXES
}


def read_biopsies(case: Path, sheet: Path, system: str = "") -> tuple[list[Biopsy], str, list[str]]:
    """The biopsies, their coordinate system, and the diagnoses that the sheet gives no position."""
    records = [read_record(folder) for folder in diagnosis_folders(case)]
    table = read_named_rows(sheet, _COLUMNS, required=("specimen", *_AXES))
    stated = {row.get("coordinates", "") for row in table.rows.values()} | {system}
    systems = {coordinate_system(one) for one in stated if one} or {coordinate_system("")}
    if len(systems) > 1:
        raise InputError("Both LPS and RAS are stated. All positions must be in one coordinate system.")
    positions = parse_numbers([[row[axis] for axis in _AXES] for row in table.rows.values()])
    biopsies: dict[Record, Biopsy] = {}
    for (number, row), position in zip(table.rows.items(), positions, strict=True):
        with table.checking(number):
            record = _named(records, row["specimen"])
            if not np.isfinite(position).all():
                raise InputError("x, y and z must be numbers, in millimetres")
            if record in biopsies:
                raise InputError(f"{row['specimen']} already has a position")
            x, y, z = position.tolist()
            # Markups hold no pixels, so a specimen may have been archived; but it must not have changed.
            for source in record.sources:
                if Path(source.path).exists():
                    source.verified()
            biopsies[record] = Biopsy(_name(record), (x, y, z), record.summary, record.phantom_specimen)
    table.refuse_if_faulty()
    return list(biopsies.values()), systems.pop(), [_name(one) for one in records if one not in biopsies]


def _name(record: Record) -> str:
    return record.folder.resolve().name


def _named(records: Sequence[Record], name: str) -> Record:
    """Letter case counts only between folders that differ in nothing else."""
    for record in sorted(records, key=lambda one: _name(one) != name):
        if normalize("NFC", _name(record)).casefold() == normalize("NFC", name).casefold():
            return record
    raise InputError(f"there is no diagnosis of {name}, only of {', '.join(map(_name, records))}")
