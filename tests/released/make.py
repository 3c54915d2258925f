"""Adds this release's phantom models to the ones that every later release must open.

Run it once for each release, and never replace an earlier release's folder.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import unstained
from unstained.formats.tiff_writer import write_tiff
from unstained.model.intake import as_specimen
from unstained.model.simulation import simulate

SMALL = {
    ("raman", "default"): {"range_cm1": (900, 1800), "step_cm1": 4},
    ("raman", "paper"): {"range_cm1": (900, 1800), "step_cm1": 4},
    ("thg", "default"): {"steps": 30},
    ("srh", "default"): {"trees": 20},
    ("srh", "network"): {"steps": 30},
}
SIDE_PX = 320


def small_specimen(source, folder):
    (part,) = as_specimen(source).parts
    if isinstance(part, unstained.Spectra):
        path = folder / "raman.txt"
        np.savetxt(path, np.c_[part.shift_cm1, part.intensities[:2].T][200:800], fmt="%.7g")
        return path
    top, left = (part.height - SIDE_PX) // 2, (part.width - SIDE_PX) // 2
    pixels = part.read(0, None, slice(top, top + SIDE_PX), slice(left, left + SIDE_PX))
    path = folder / f"{'srh' if part.channels == 2 else 'thg'}.ome.tif"
    write_tiff(path, unstained.Image(pixels, part.pixel_size_um, phantom=True), compress=True)
    return path


def main():
    folder, answers = Path(__file__).parent / unstained.__version__, {}
    folder.mkdir()
    for (modality, recipe), settings in SMALL.items():
        with tempfile.TemporaryDirectory() as scratch:
            labels = ["normal", "tumour" if modality == "thg" else "high-grade"]
            sheet = simulate(modality, Path(scratch), patients=7, labels=labels)
            model = unstained.train(sheet, modality, recipe=recipe, settings=settings, folds=2)
            last = sheet.read_text().splitlines()[-1].split(",")[3]
            specimen = small_specimen(sheet.parent / last, folder)
        model.save(folder / (name := f"{modality}-{recipe}.unstained"))
        diagnosis = model.diagnose(specimen)
        answers[name] = {
            "specimen": specimen.name,
            "finding": diagnosis.finding,
            "verdict": diagnosis.verdict,
            "scores": diagnosis.evidence.scores.tolist(),
            "novelty": diagnosis.evidence.novelty.tolist(),
        }
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
