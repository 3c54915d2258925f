"""Forests in sequence: tumour or not, and then which kind."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from unstained.classes import Classes
from unstained.fields import TrainingSet
from unstained.onnx_graph import GraphBuilder
from unstained.recipe import Fit
from unstained.stats.splits import balanced_weights

Learner = Callable[[NDArray[np.float32], NDArray[np.intp], NDArray[np.intp]], tuple[Any, NDArray[np.float64]]]
"""From features, answers and patients to a fitted forest, and the share of training weight on each answer."""

DETECTION = "tumour or not"
_SLOPE_PENALTY = 20
_CHECKED_ROWS = 500
_DOUBT = 0.02
"""The share of a score that is spread over all answers. A unanimous forest is not infinitely sure."""
_LEAST_DEVIATION = 0.02
"""Features are logarithms or ratios, so a smaller change than this means nothing however steady they are."""


@dataclass(frozen=True, eq=False)
class Question:
    """What one forest decides. `answers` has one for each class, and -1 for classes that are not asked."""

    title: str
    answers: NDArray[np.intp]


def questions(classes: Classes) -> Iterator[Question]:
    tumour = classes.is_tumour
    if classes.detects:
        yield Question(DETECTION, tumour.astype(np.intp))
    for title, side in (("which tumour", tumour), ("which normal tissue", ~tumour)):
        if side.sum() > 1:
            yield Question(title, np.where(side, np.arange(len(classes)), -1))


def fit_forests(
    training: TrainingSet, learn: Learner, inputs: Sequence[int], familiar: Sequence[int], *, sloped: bool
) -> Fit:
    """The forests read the columns `inputs`; novelty is judged on the columns `familiar`.

    If `sloped`, the log odds of tumour are the mean of the forest's and a linear model's. Shown only solid
    tumour, a forest alone is flat until halfway, and takes a field with a small island for brain.
    """
    features = training.matrix()
    graph = GraphBuilder(features.shape[1])
    checked = np.unique(np.linspace(0, len(training) - 1, _CHECKED_ROWS, dtype=np.intp))
    expected, sample = np.ones((len(checked), len(training.classes))), features[checked][:, inputs]
    given = graph.op("Gather", graph.fields, graph.constant(inputs, np.int64), axis=1)
    scores, forests = graph.constant(expected[:1]), {}
    for question in questions(training.classes):
        answers, unasked = question.answers[training.labels], question.answers < 0
        rows = answers >= 0
        lesson = features[rows][:, inputs], answers[rows], training.patients[rows]
        forest, shares = learn(*lesson)
        forests[question.title] = forest
        correction = 1 / shares  # Every answer starts out as likely as another.
        votes = graph.op("LpNormalization", graph.op("Mul", graph.forest(given, forest), correction), p=1)
        votes = graph.op("Add", graph.op("Mul", votes, 1 - _DOUBT), _DOUBT / len(shares))
        own = forest.predict_proba(sample) * correction
        own = own / own.sum(axis=1, keepdims=True) * (1 - _DOUBT) + _DOUBT / len(shares)
        if sloped and question.title == DETECTION:
            centre, matrix, offset = _slope(*lesson)
            logits = graph.affine(graph.op("Sub", given, centre), matrix, offset)
            votes = graph.op("Softmax", graph.op("Div", graph.op("Add", graph.op("Log", votes), logits), 2))
            own = softmax((np.log(own) + (sample - centre) @ matrix + offset) / 2, axis=1)
        spread = forest.classes_[:, None] == question.answers
        scores = graph.op("Mul", scores, graph.affine(votes, spread, unasked))
        expected *= own @ spread + unasked
    embedding = _departure(graph, scores, features[:, familiar], training.labels, familiar)
    notes = {
        "importance": {title: forest.feature_importances_ for title, forest in forests.items()},
        "mtry": {title: forest.max_features for title, forest in forests.items()},
    }
    return Fit(graph.finish(scores=scores, embedding=embedding), checked, expected, notes)


def _slope(
    features: NDArray[np.float32], tumour: NDArray[np.intp], patients: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Logistic regression: a centre, and the matrix and offset that give normal's and tumour's logits."""
    centre = features.mean(axis=0, dtype=np.float64)
    scale = np.maximum(features.std(axis=0), _LEAST_DEVIATION / 100)
    fitted = LogisticRegression(C=1 / _SLOPE_PENALTY, max_iter=1000)
    fitted.fit((features - centre) / scale, tumour, balanced_weights(patients, tumour))
    return centre, np.outer(fitted.coef_[0] / scale, [0, 1]), fitted.intercept_ * [0, 1]


def _departure(
    graph: GraphBuilder,
    scores: str,
    known: NDArray[np.float32],
    labels: NDArray[np.intp],
    columns: Sequence[int],
) -> str:
    """How a field differs from the class that it is taken for, so that "normal" has to look like normal."""
    means = np.stack([known[labels == label].mean(axis=0, dtype=np.float64) for label in np.unique(labels)])
    scale = 1 / np.maximum((known - means[labels]).std(axis=0), _LEAST_DEVIATION)
    features = graph.op("Gather", graph.fields, graph.constant(columns, np.int64), axis=1)
    return graph.op("Mul", graph.op("Sub", features, graph.op("MatMul", scores, means)), scale)
