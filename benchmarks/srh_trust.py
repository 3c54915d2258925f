"""Whether SRH models know when not to answer.

Usage: python -m benchmarks.srh_trust [RECIPE] [COHORTS]
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image as Pictures

from benchmarks.timing import DATA
from benchmarks.trust import report_findings, report_held_out, study_of
from unstained import Image
from unstained.model.intake import as_specimen
from unstained.model.model import make_diagnosis
from unstained.model.simulation import simulate as simulate_cohort
from unstained.srh.phantom import CLASSES, simulate

FRESH = 20
MOSAIC_PX = (2000, 2000)
TEN_TIMES_PX = (3600, 3600)


def phantom(label, seed, *size_px, **options):
    return simulate(label, np.random.default_rng([99, seed, *label.encode()]), *size_px, **options).image


def patch(seed, share):
    """One disc, anywhere."""
    rng, radius = np.random.default_rng(seed), 200 * np.sqrt(share / np.pi)
    row, column = rng.uniform(radius, 200 - radius, 2)
    rows, columns = np.ogrid[:200, :200]
    return np.hypot(rows - row, columns - column) < radius


def scattered(seed, share):
    """Islands 100 um wide in the 1 mm mosaic: each is a quarter of a default field."""
    return np.random.default_rng(seed).permutation(100).reshape(10, 10) < 100 * share


def junk(rng):
    shape = (2, 800, 800)
    for _ in range(4):
        yield "blank", np.full(shape, rng.integers(0, 200), np.uint16)
        yield "blank", rng.poisson(rng.uniform(1, 50), shape).astype(np.uint16)
        yield "saturated", np.minimum(8 * phantom("normal", int(rng.integers(99)), shape[1:]).read(), 4095)
        noise = rng.normal(800, rng.uniform(20, 200), shape).astype(np.float32)
        yield "pure noise", noise
        yield "pure noise", np.stack([cv2.GaussianBlur(one, (0, 0), rng.uniform(1, 4)) for one in noise])


def real_tissue():
    images = DATA / "images"
    for path in sorted((images / "srh-brain").glob("patch*.png")):
        yield Image(np.asarray(Pictures.open(path)).transpose(2, 0, 1)[1:3], 0.55)
    yield Image(tifffile.imread(images / "srh-brain" / "field.tif").transpose(2, 0, 1)[1:], 0.39)
    for path in sorted((images / "srs-raw").glob("*/*ch2.tif")):
        pair = [tifffile.imread(one) for one in (path, path.with_name(path.name.replace("ch2", "ch3")))]
        yield Image(np.stack(pair), 0.345)
    for path in sorted((images / "gastric-srs" / "tiles").iterdir())[::4]:
        yield Image(np.asarray(Pictures.open(path)).transpose(2, 0, 1)[1:3], 0.5)


def cases():
    """Each kind of input, with its images."""
    yield from ((kind, Image(pixels, 0.5)) for kind, pixels in junk(np.random.default_rng(0)))
    yield from (("real tissue", image) for image in real_tissue())
    for seed in range(FRESH):
        for label in CLASSES:
            yield f"fresh {label}", phantom(label, seed, glass=0.2 * (seed % 3 == 0))
        pixels = phantom(CLASSES[seed % 3], seed).read()
        yield "swapped channels", Image(pixels[::-1], 0.5)
        yield "pixel size 4x too large", Image(pixels, 2.0)
        yield "pixel size 4x too small", Image(pixels, 0.125)
        yield "a tumour type left out (spindle-cell)", phantom("spindle-cell", seed)
        grade, foreign = CLASSES[1 + seed % 2], ("necrosis", "blood")[seed % 2]
        yield "1 mm², normal", phantom("normal", FRESH + seed, MOSAIC_PX)
        yield f"1 mm², 10% {grade} in a patch", phantom(grade, seed, MOSAIC_PX, where=patch(seed, 0.1))
        # Low grade is the hard case, and varies so much between patients that it needs many.
        for label, own in [(grade, seed), *(("low-grade", seed + more * FRESH) for more in (1, 2))]:
            yield f"1 mm², 10% {label} scattered", phantom(label, own, MOSAIC_PX, where=scattered(own, 0.1))
        yield "1 mm², 20% necrosis or blood", phantom(foreign, seed, MOSAIC_PX, where=patch(seed, 0.2))
        yield "normal, ten times the training area", phantom("normal", 2 * FRESH + seed, TEN_TIMES_PX)


def diagnose_with_all(models, image):
    """As `Model.diagnose`, but preparing the fields only once, since the models share a recipe."""
    recipe = models[0].recipe
    fields = list(recipe.prepare(as_specimen(image)))
    for model in models:
        yield make_diagnosis("", model.scorer.evidence(fields), model.rules, recipe, phantom_model=True)


def main(recipe="default", cohorts="3"):
    models = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(cohorts)):
            study = study_of(simulate_cohort("srh", Path(folder, str(seed)), seed=seed), "srh", recipe)
            report_held_out(f"cohort {seed}", study)
            models.append(study.model)
        for absent in CLASSES[1:]:
            rows = Path(folder, "0", "cohort.csv").read_text().splitlines()
            sheet = Path(folder, "0", f"without-{absent}.csv")
            sheet.write_text("\n".join(row for row in rows if absent not in row))
            model = study_of(sheet, "srh", recipe).model
            fresh = (model.diagnose(phantom(absent, seed)) for seed in range(2 * FRESH))
            report_findings(f"{absent}, left out of training", fresh)
    diagnoses = {}
    for kind, image in cases():
        diagnoses.setdefault(kind, []).extend(diagnose_with_all(models, image))
    for kind, some in diagnoses.items():
        report_findings(kind, some)


if __name__ == "__main__":
    main(*sys.argv[1:])
