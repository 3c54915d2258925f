"""The verdict rules on made-up field scores, so that each safeguard is seen on its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import expit

from unstained.classes import Classes
from unstained.diagnosis import Evidence, Finding
from unstained.fields import PLACE
from unstained.model.calibration import HeldOut, fit_rules
from unstained.model.patches import has_patch
from unstained.model.verdicts import decide, without_unfamiliar

CLASSES = Classes(("normal", "low", "high"), ("normal",))


def grid(count, columns=20):
    places = np.zeros(count, PLACE)
    places["top"], places["left"] = np.multiply(np.divmod(np.arange(count), columns), 100)
    places["height"] = places["width"] = 100
    return places


def evidence(tumour, high=0.5, novelty=1.0, rejected="", tissue=1.0):
    tumour, high, novelty, tissue = (
        one.astype(float) for one in np.broadcast_arrays(tumour, high, novelty, tissue)
    )
    rejected = np.broadcast_to(rejected, tumour.shape).astype(object)
    scores = np.c_[1 - tumour, tumour * (1 - high), tumour * high]
    scores[rejected != ""], novelty[rejected != ""] = np.nan, np.nan
    return Evidence(grid(len(tumour)), rejected, tissue, scores, novelty, (None,) * len(tumour))


@pytest.fixture(scope="module")
def rules():
    rng, held_out = np.random.default_rng(0), []
    for patient in range(90):
        label = patient % 3
        tumour = expit(rng.normal(4 if label else -4, 0.7) + rng.normal(0, 0.7, 12))
        high = expit(rng.normal([0, -2, 2][label], 1.3))
        held_out.append(HeldOut(evidence(tumour, high, rng.lognormal(0, 0.2, 12)), label, patient))
    return fit_rules(held_out, CLASSES, 0.05, scores_add_up=True)


def judge(rules, *arguments, **keywords):
    return decide(without_unfamiliar(evidence(*arguments, **keywords), rules.novelty_limit), rules)


def among(count, value, other, at):
    return np.where(np.isin(np.arange(count), at), value, other)


def test_clear_specimens_get_their_class(rules):
    assert judge(rules, [0.02] * 12)[:2] == (Finding.NO_TUMOUR, "normal")
    assert judge(rules, [0.98] * 12, high=0.99)[:2] == (Finding.TUMOUR, "high")


def test_an_uncertain_grade_does_not_hide_a_certain_tumour(rules):
    assert judge(rules, [0.98] * 12, high=0.5)[:2] == (Finding.TUMOUR, "inconclusive")


def test_weak_evidence_is_inconclusive(rules):
    assert judge(rules, [0.5] * 12)[:2] == (Finding.UNCERTAIN, "inconclusive")


@pytest.mark.parametrize("fields", [range(0, 400, 10), [21, 22, 41]], ids=["scattered", "one small patch"])
def test_convincing_tumour_is_never_outvoted(rules, fields):
    decision = judge(rules, among(400, 0.995, 0.01, fields), high=0.01)
    assert decision[:2] == (Finding.TUMOUR, "inconclusive")
    assert decision.probabilities[0] < 0.3
    assert decision.tumour_fraction == pytest.approx(len(fields) / 400)


@given(st.integers(1, 400), st.integers(0, 399))
def test_one_convincing_field_is_enough_to_withhold_normal(rules, count, where):
    assert judge(rules, among(count, 0.995, 0.01, [where % count])).finding is not Finding.NO_TUMOUR


def test_faint_foci_that_stand_out_from_their_own_specimen_withhold_normal(rules):
    foci = range(0, 100, 20)
    assert judge(rules, among(100, 0.2, 0.002, foci)).finding is Finding.UNCERTAIN
    assert judge(rules, among(100, 0.2, 0.04, foci)).finding is Finding.NO_TUMOUR


def test_the_patchier_normal_tissue_is_the_further_a_field_must_stand_out():
    rng = np.random.default_rng(0)
    patchy = [
        HeldOut(evidence(expit(rng.normal(one % 3 * 2 - 2, 1.2, 40) + rng.normal(0, 0.8))), one % 3, one)
        for one in range(60)
    ]
    assert fit_rules(patchy, CLASSES, 0.05, scores_add_up=True).standing_out == pytest.approx(
        3 * 1.2, rel=0.1
    )


def test_a_stray_doubtful_field_does_not_spoil_a_large_normal_mosaic(rules):
    assert judge(rules, among(400, 0.6, 0.01, [7, 300])).finding is Finding.NO_TUMOUR


@pytest.mark.parametrize(
    ("fields", "novelty"), [(range(0, 400, 5), 2.0), ([21, 22, 41], 2.0), (range(0, 400, 50), 20)]
)
def test_unfamiliar_tissue_withholds_normal(rules, fields, novelty):
    decision = judge(rules, [0.01] * 400, novelty=among(400, novelty, 1, fields))
    assert decision.finding is Finding.UNCERTAIN
    assert "unlike the training tissue" in decision.reason


def test_rejected_tissue_withholds_normal_but_glass_does_not(rules):
    rejected = among(100, "blank", "", range(60))
    assert judge(rules, [0.01] * 100, rejected=rejected).finding is Finding.UNCERTAIN
    assert judge(rules, [0.01] * 100, rejected=rejected, tissue=rejected == "").finding is Finding.NO_TUMOUR


@given(st.floats(0, 1), st.integers(1, 30))
def test_unfamiliar_or_unusable_specimens_get_no_probabilities(rules, tumour, count):
    for flaw in (
        {"novelty": 9},
        {"novelty": np.inf},
        {"rejected": "saturated"},
        {"rejected": "blank", "tissue": 0},
    ):
        decision = judge(rules, [tumour] * count, **flaw)
        assert (decision.verdict, decision.probabilities) == ("non-diagnostic", None)


def test_a_single_field_needs_stronger_evidence_than_a_whole_specimen():
    rng = np.random.default_rng(0)
    noisy = [
        HeldOut(
            evidence(expit(rng.normal(1.5 if one % 2 else -1.5, 1.5, 40))), one % 2 * (1 + one // 2 % 2), one
        )
        for one in range(120)
    ]
    rules = fit_rules(noisy, CLASSES, 0.05)
    assert judge(rules, [0.25] * 40).finding is Finding.NO_TUMOUR
    assert judge(rules, [0.25]).finding is Finding.UNCERTAIN


def test_split_grades_cannot_let_normal_win():
    assert CLASSES.choose(np.array([0.4, 0.29, 0.31])) == 2


@given(st.lists(st.booleans(), min_size=60, max_size=60), st.integers(1, 6))
def test_patches_are_scipys_connected_components(marked, size):
    labels, _ = ndimage.label(np.reshape(marked, (3, 20)), np.ones((3, 3)))
    assert has_patch(grid(60)[marked], size) == (np.bincount(labels.ravel())[1:].max(initial=0) >= size)
