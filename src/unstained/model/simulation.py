"""Writes a phantom cohort: simulated tissue whose truth is known."""

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from unstained.errors import InputError
from unstained.formats.atomic import refuse_to_replace
from unstained.formats.tables import write_csv
from unstained.formats.text_spectra import write_spectra
from unstained.formats.tiff_writer import write_tiff
from unstained.model.progress import Progress, quiet, tracked
from unstained.model.registry import modality_module
from unstained.model.workers import Workers
from unstained.specimen import Image, Spectra


def simulate(
    modality: str,
    out: Path,
    *,
    patients: int = 20,
    seed: int = 0,
    labels: Sequence[str] | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress = quiet,
) -> Path:
    """Simulate `patients` patients of each class, and return the sheet. Other seeds give other patients."""
    if patients < 1 or seed < 0:
        raise InputError("--patients must be at least 1, and --seed at least 0.")
    phantom, sheet = modality_module(modality, "phantom"), out / "cohort.csv"
    refuse_to_replace([sheet, out / "specimens"], overwrite=overwrite)
    (out / "specimens").mkdir(parents=True, exist_ok=True)
    cases = [(label, number) for number in range(patients) for label in labels or phantom.CLASSES]
    written = Workers(jobs).map(partial(_write_patient, modality, out, seed), list(enumerate(cases, 1)))
    rows = list(tracked(written, len(cases), "Simulating", progress))
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(sheet, columns, ([row.get(column) for column in columns] for row in rows))
    return sheet


def _write_patient(modality: str, out: Path, seed: int, case: tuple[int, tuple[str, int]]) -> dict[str, str]:
    """The patient's row of the sheet."""
    row, (label, number) = case
    patient = f"phantom{seed}-{row:03}"
    rng = np.random.default_rng([seed, zlib.crc32(label.encode()), number])
    files = modality_module(modality, "phantom").write_specimen(out / "specimens" / patient, label, rng)
    relative = {column: path.relative_to(out).as_posix() for column, path in files.items()}
    return {"patient": patient, "specimen": patient, "label": label} | relative


def simulate_case(modality: str, folder: Path) -> dict[str, Path]:
    """Four new specimens, by what they truly are: normal, tumour, infiltrated, and overexposed."""
    phantom, rng = modality_module(modality, "phantom"), np.random.default_rng(1)
    folder.mkdir(parents=True, exist_ok=True)
    case = {
        name: phantom.write_specimen(folder / name, label, rng)["path"]
        for name, label in (("1-normal", phantom.CLASSES[0]), ("2-tumour", phantom.CLASSES[-1]))
    }
    mixed = phantom.infiltrated(rng)
    for name, part in (("3-infiltrated", mixed), ("4-unusable", _overexposed(mixed))):
        if isinstance(part, Spectra):
            write_spectra(case.setdefault(name, folder / f"{name}.txt"), part)
        else:
            write_tiff(case.setdefault(name, folder / f"{name}.ome.tif"), part)
    return case


def _overexposed(part: Image | Spectra) -> Image | Spectra:
    if isinstance(part, Spectra):
        return part.with_intensities(
            np.minimum(part.intensities, np.median(part.intensities, axis=1, keepdims=True))
        )
    pixels = np.minimum(part.read().astype(np.int64) * 500, 2**16 - 1).astype(np.uint16)
    return Image(pixels, part.pixel_size_um, channel_names=part.channel_names, phantom=True)
