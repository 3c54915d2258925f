"""When THG phantom models refuse, abstain and err: `python -m benchmarks.thg_trust [MODEL...]`.

Without models it trains three, each on its own cohort of 20 patients a class, and then tries shuffled labels.
"""

import csv
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

import unstained
from benchmarks.timing import DATA
from benchmarks.trust import report_findings, report_held_out, study_of
from unstained import Image
from unstained.model.simulation import simulate
from unstained.thg import phantom
from unstained.thg import phantom_layouts as layouts
from unstained.thg.phantom import Tissue

CAPPED = {"steps": 300}
FRESH = 40
MOSAICS = 20
MOSAIC_PX = (3240, 3240)
"""Ten times the area of the training mosaics."""
SMALL_MOSAIC_PX = (2048, 2048)


def phantom_model(seed: int = 0):
    with tempfile.TemporaryDirectory() as folder:
        study = study_of(simulate("thg", Path(folder), seed=seed), "thg", settings=CAPPED, seed=seed)
    report_held_out(f"Cohort {seed}, out of fold", study)
    return study.model


def shuffled_labels(rng) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sheet = simulate("thg", Path(folder))
        rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
        for seed in range(2):
            labels = rng.permutation([row["label"] for row in rows])
            lines = [
                f"{row['patient']},{label},{row['path']}" for row, label in zip(rows, labels, strict=True)
            ]
            sheet.write_text("\n".join(["patient,label,path", *lines]))
            metrics = study_of(sheet, "thg", settings={"steps": 100}, seed=seed).metrics
            print(
                f"Labels shuffled: AUC by field {metrics['fields']['detection']['auc']['value']:.2f}, "
                f"no named verdict {1 - metrics['verdicts']['verdict']['definite']:.0%}",
                flush=True,
            )


def fresh(model, rng) -> Iterator[tuple[str, unstained.Diagnosis]]:
    counts = {"normal": FRESH, "tumour": FRESH, "small-cell": FRESH // 4}
    with tempfile.TemporaryDirectory() as folder:
        for label, count in counts.items():
            for _ in range(count):
                path = phantom.write_specimen(Path(folder, "fresh"), label, rng)["path"]
                yield f"fresh {label}", model.diagnose(path)


def mosaics(model, rng) -> Iterator[tuple[str, unstained.Diagnosis]]:
    normal = layouts.solid(Tissue.NORMAL)
    for index in range(MOSAICS):
        strange = (Tissue.BLOOD, Tissue.NECROSIS)[index % 2]
        kinds = {
            "normal, ten times the area": (normal, MOSAIC_PX),
            "normal, on glass": (layouts.on_glass(normal, rng), MOSAIC_PX),
            "about 20% blood or necrosis at the rim, on glass": (
                layouts.on_glass(layouts.edge(rng, 0.3, strange), rng),
                SMALL_MOSAIC_PX,
            ),
            "10% tumour in a patch": (layouts.patch(rng, 0.1), SMALL_MOSAIC_PX),
            "10% tumour in 10 spots of 160 um": (layouts.scattered(rng, 0.1), MOSAIC_PX),
            "20% blood or necrosis in a patch": (layouts.patch(rng, 0.2, strange), SMALL_MOSAIC_PX),
            "20% blood or necrosis in 20 spots": (
                layouts.scattered(rng, 0.2, tissue=strange),
                SMALL_MOSAIC_PX,
            ),
        }
        for kind, (layout, shape) in kinds.items():
            yield kind, model.diagnose(phantom.scan(layout, rng, shape))


def junk(model, rng) -> Iterator[tuple[str, unstained.Diagnosis]]:
    images = DATA / "images"
    frames = [phantom.frame(Tissue(1 + index % 2), rng, (1024, 1024)).read()[0] for index in range(10)]
    kinds = {
        "blank": [np.full((512, 512), level, np.uint16) for level in range(0, 400, 20)],
        "saturated": [np.minimum(one, np.quantile(one, 0.3)).astype(np.uint16) for one in frames],
        "pure noise": [rng.poisson(mean, (512, 512)) for mean in np.geomspace(0.01, 1000, 20)],
        "enlarged noise": [
            cv2.resize(rng.normal(size=(side, side)), (512, 512)) for side in range(16, 336, 16)
        ],
        "pickup only": tifffile.imread(images / "quality" / "detector-pickup-only.tif"),
        "real: THG of brain": [cv2.imread(path)[..., 1] for path in images.glob("thg-brain/*.png")],
        "real: colon-histology": [cv2.imread(path, 0) for path in images.glob("colon-histology/fields/*")],
        "real: gastric-srs": [cv2.imread(path)[..., 1] for path in images.glob("gastric-srs/tiles/*")],
        "real: quality": [
            *map(tifffile.imread, images.glob("quality/clean*.tif")),
            *tifffile.imread(images / "quality" / "fading-stack.tif"),
        ],
    }
    for kind, arrays in kinds.items():
        for pixels in arrays:
            yield kind, model.diagnose(Image(pixels, 0.5))
    for pixel_size_um in (0.125, 2.0):
        for pixels in frames:
            yield f"0.5 um pixels given as {pixel_size_um}", model.diagnose(Image(pixels, pixel_size_um))


def main() -> None:
    models = map(unstained.load_model, sys.argv[1:]) if sys.argv[1:] else map(phantom_model, range(3))
    found = defaultdict(list)
    for seed, model in enumerate(models):
        for trial in (fresh, mosaics, junk):
            for kind, diagnosis in trial(model, np.random.default_rng([seed, 2027])):
                found[kind].append(diagnosis)
    for kind, diagnoses in found.items():
        report_findings(kind, diagnoses)
    if not sys.argv[1:]:
        shuffled_labels(np.random.default_rng(0))


if __name__ == "__main__":
    main()
