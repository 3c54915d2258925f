"""Sets the verdict rules from the evidence on held-out patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unstained.classes import Classes
from unstained.diagnosis import Evidence
from unstained.model.verdicts import Choices, Rules, log_odds, pool
from unstained.stats.conformal import Choice, fit_choice
from unstained.stats.metrics import Floats, weighted_quantile
from unstained.stats.novelty import familiar_limit
from unstained.stats.splits import balanced_weights

SMALL_SIZES = (1, 4, 16)
LEAST_MARGIN = math.log(10)
MARGIN_IN_DEVIATIONS = 3
_LEAST_REPEATS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One specimen's evidence, from a scorer that never saw its patient."""

    evidence: Evidence
    label: int
    patient: int


def fit_rules(
    held_out: Sequence[HeldOut], classes: Classes, error_level: float, *, scores_add_up: bool = False
) -> Rules:
    scored = [one.evidence.scored for one in held_out]
    specimen = np.repeat(np.arange(len(held_out)), [rows.sum() for rows in scored])
    labels, patients = np.array([(one.label, one.patient) for one in held_out], dtype=np.intp).T
    novelty, scores, tissue = (
        np.concatenate(
            [getattr(one.evidence, name)[rows] for one, rows in zip(held_out, scored, strict=True)]
        )
        for name in ("novelty", "scores", "tissue")
    )
    weights = balanced_weights(patients[specimen], labels[specimen], classes.priors)
    limit = familiar_limit(novelty, weights)
    used = novelty <= limit
    specimen, scores, tissue, weights = specimen[used], scores[used], tissue[used], weights[used]
    tumour, from_tumour = classes.tumour_probability(scores), classes.is_tumour[labels[specimen]]
    suspect, convincing = _field_thresholds(tumour, from_tumour, weights)
    normal_odds = log_odds(tumour[~from_tumour])
    standing_out = _margin(normal_odds, patients[specimen][~from_tumour]) if scores_add_up else None
    judged, starts = np.unique(specimen, return_index=True)
    rng = np.random.default_rng(0)
    fields = [rng.permutation(rows) for rows in np.split(np.arange(len(specimen)), starts[1:])]

    def choices(min_fields: int, at_most: int | None) -> Choices:
        answers = [pool(scores[rows[:at_most]], tissue[rows[:at_most]], classes) for rows in fields]
        finding, *kinds = (np.array(answer) for answer in zip(*answers, strict=True))
        return _fit_choices(
            min_fields, finding, kinds, labels[judged], patients[judged], classes, error_level
        )

    usual = int(np.ceil(np.median([len(rows) for rows in fields]) / 2))
    whole = choices(usual, None)
    small = [_no_bolder(choices(size, size), whole) for size in SMALL_SIZES if size < usual]
    return Rules(classes, limit, suspect, convincing, (*small, whole), standing_out)


def _field_thresholds(tumour: Floats, from_tumour: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """These rest on the normal specimens, whose labels hold for every field. A tumour specimen's do not."""
    if from_tumour.all() or not from_tumour.any():
        return 0.5, 1.0
    suspect = max(0.5, weighted_quantile(tumour[~from_tumour], weights[~from_tumour], 0.99))
    typical = weighted_quantile(tumour[from_tumour], weights[from_tumour], 0.5)
    return suspect, max(float(tumour[~from_tumour].max()), min(typical, 0.99), 0.8)


def _margin(odds: Floats, patients: NDArray[np.intp]) -> float | None:
    """How far a field must stand out, given how normal fields vary within a patient.

    None if that is unknown.
    """
    known, patient = np.unique(patients, return_inverse=True)
    if (repeats := len(odds) - len(known)) < _LEAST_REPEATS:
        return None
    within = odds - (np.bincount(patient, odds) / np.bincount(patient))[patient]
    return max(LEAST_MARGIN, MARGIN_IN_DEVIATIONS * math.sqrt(within @ within / repeats))


def _fit_choices(
    min_fields: int,
    finding: Floats,
    kinds: Sequence[Floats],
    labels: NDArray[np.intp],
    patients: NDArray[np.intp],
    classes: Classes,
    error_level: float,
) -> Choices:
    side = classes.is_tumour[labels].astype(np.intp)

    def kind(which: int) -> Choice | None:
        members, rows = np.flatnonzero(classes.is_tumour == which), side == which
        if len(members) < 2:
            return None
        return fit_choice(
            kinds[which][rows], np.searchsorted(members, labels[rows]), patients[rows], error_level
        )

    asked = fit_choice(finding, side, patients, error_level) if classes.detects else None
    return Choices(min_fields, asked, kind(0), kind(1))


def _no_bolder(small: Choices, whole: Choices) -> Choices:
    """A model that does not beat chance on whole specimens has not done so on a lucky sample of them."""
    changes = {
        name: replace(choice, p_chance=max(choice.p_chance, getattr(whole, name).p_chance))
        for name in ("finding", "normal_kind", "tumour_kind")
        if (choice := getattr(small, name)) is not None
    }
    return replace(small, **changes)
