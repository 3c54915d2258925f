"""The default THG recipe on `colon-histology`: a model for each fold, and the frames that it never saw.

Fits are kept under `build/checkpoints`, so that the benchmarks which share them train once.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.timing import DATA
from unstained import Image, Model
from unstained.model.calibration import fit_rules
from unstained.model.cross_validation import Experiment
from unstained.model.options import Options
from unstained.model.plan import make_plan
from unstained.model.progress import quiet
from unstained.model.registry import make_recipe

SHEET = DATA / "images" / "colon-histology" / "cohort.csv"
CHECKPOINTS = Path(__file__).parents[1] / "build" / "checkpoints"
PIXEL_SIZE_UM = 0.62
FRAME_SHAPE = (522, 775)


@dataclass(frozen=True)
class Fold:
    """The frames are YX, and only those of the usual size. Either list may be empty."""

    model: Model
    normal: list[np.ndarray]
    cancer: list[np.ndarray]


def experiment(sheet=SHEET, recipe="default", **settings):
    options = Options(folds=5, jobs=1, cache=CHECKPOINTS)
    return Experiment(make_plan(sheet, make_recipe("thg", recipe, settings), options), options, quiet)


def folds():
    """Each model's scorer and verdict rules were both made without its fold's patients."""
    run = experiment()
    recipe, classes = run.plan.recipe, run.plan.classes
    for split in run.splits:
        own = {run.patients[index] for index in split.evidence}
        rules = fit_rules(
            [one for one in run.held_out if one.patient not in own], classes, 0.05, scores_add_up=True
        )
        frames = {"normal": [], "cancer": []}
        for one in (run.prepared[index] for index in split.evidence):
            if (pixels := one.specimen.images[0].read()[0]).shape == FRAME_SHAPE:
                frames[one.entry.label].append(pixels)
        yield Fold(
            Model(recipe, split.scorer, rules, {}, {}, np.empty(0), {"phantom_model": False}), **frames
        )


def mosaic(layout, kinds, rng):
    """An image in which each entry of `layout` is a frame drawn from that one of `kinds`, perhaps flipped."""

    def frame(kind):
        return kinds[kind][rng.integers(len(kinds[kind]))][:: rng.choice([1, -1]), :: rng.choice([1, -1])]

    return Image(np.block([[frame(kind) for kind in row] for row in layout]), PIXEL_SIZE_UM)
