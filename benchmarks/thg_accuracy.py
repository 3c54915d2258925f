"""Out-of-fold AUC by field, on the same folds: `python -m benchmarks.thg_accuracy [EPOCHS]`.

Given a cap on epochs, it runs the `paper` recipe instead of the default.
"""

import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.colon import SHEET, experiment
from benchmarks.timing import DATA

GASTRIC = DATA / "images" / "gastric-srs" / "cohort.csv"


def report(sheet, recipe, **settings):
    start = time.process_time()
    run = experiment(sheet, recipe, **settings)
    classes = run.plan.classes
    scores = [classes.tumour_probability(one.evidence.scores[one.evidence.scored]) for one in run.held_out]
    truth = np.repeat([classes.is_tumour[one.label] for one in run.held_out], list(map(len, scores)))
    print(
        f"{sheet.parent.name}, {recipe} {settings}: AUC {roc_auc_score(truth, np.concatenate(scores)):.3f} "
        f"on {len(truth)} fields, {time.process_time() - start:.0f} CPU-s",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        report(SHEET, "paper", epochs=int(sys.argv[1]))
    else:
        report(SHEET, "default")
        report(GASTRIC, "default", channels="1")
        report(GASTRIC, "default", channels="1", finest_texture=False)
