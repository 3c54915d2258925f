"""From the evidence to a verdict, including when to give none. `docs/verdicts.md` gives the reasons."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unstained.classes import Classes
from unstained.diagnosis import INCONCLUSIVE, NON_DIAGNOSTIC, UNFAMILIAR, Evidence, Finding
from unstained.fields import INTERRUPTED
from unstained.model.patches import has_patch
from unstained.stats.conformal import Choice
from unstained.stats.metrics import Floats

MIN_ASSESSED = 0.25
"""The share of the tissue that any verdict needs."""
MIN_ASSESSED_FOR_NORMAL = 0.9
FOCAL_SHARE = 0.03
PATCH_FIELDS = 3
FAR_BEYOND_LIMIT = 2.0
NO_NORMAL_CLASS = "This model was shown no normal tissue, so it cannot rule tumour out."
CHANCE = "was not shown to beat chance"
_SUREST = 1e-3


@dataclass(frozen=True)
class Choices:
    """The calibrated questions, for specimens of at least `min_fields`.

    None where there is nothing to ask.
    """

    min_fields: int
    finding: Choice | None
    normal_kind: Choice | None
    tumour_kind: Choice | None


@dataclass(frozen=True)
class Rules:
    """Every threshold between field scores and a verdict, all set on patients that the scorer never saw."""

    classes: Classes
    novelty_limit: float
    suspect: float
    """A field above this tumour probability is rare in normal tissue."""
    convincing: float
    """A field above this one was never seen in normal tissue, and is typical of tumour."""
    by_size: tuple[Choices, ...]
    """Fewer fields make a noisier mean, so small specimens have their own calibration. Ascending."""
    standing_out: float | None = None
    """Log odds above its specimen's median field, at which a field is suspect whatever its probability."""


class Decision(NamedTuple):
    finding: Finding
    verdict: str
    reason: str
    probabilities: Floats | None
    tumour_fraction: float | None


def without_unfamiliar(evidence: Evidence, novelty_limit: float) -> Evidence:
    return replace(
        evidence, rejected=np.where(evidence.novelty > novelty_limit, UNFAMILIAR, evidence.rejected)
    )


def pool(scores: Floats, tissue: Floats, classes: Classes) -> tuple[Floats, Floats, Floats]:
    """A specimen's raw answers: normal or tumour, which kind of normal, which kind of tumour.

    Each field has a say in the kind only as far as it belongs to that side.
    """
    weights = (tissue + 1e-12) / (tissue + 1e-12).sum()
    sides = [scores[:, side] + 1e-12 for side in (~classes.is_tumour, classes.is_tumour)]
    normal, tumour = ((weights * side.sum(axis=1)) @ side for side in sides)
    return (
        np.array([weights @ side.sum(axis=1) for side in sides]),
        normal / normal.sum(),
        tumour / tumour.sum(),
    )


def decide(evidence: Evidence, rules: Rules) -> Decision:
    """`evidence` has been through `without_unfamiliar`."""
    if reason := _nothing_to_judge(evidence):
        return Decision(Finding.NON_DIAGNOSTIC, NON_DIAGNOSTIC, reason, None, None)
    classes, used = rules.classes, evidence.used
    whole = _answer(evidence, used, rules)
    if not classes.detects:
        return whole
    tumour = np.where(used, classes.tumour_probability(evidence.scores), 0)
    fraction = _share(evidence, tumour >= 0.5, used)
    suspect, convincing = tumour > rules.suspect, tumour > rules.convincing
    if whole.finding is not Finding.TUMOUR and convincing.sum() > 1 and _is_focus(evidence, convincing):
        focus = _answer(evidence, suspect, rules)
        if focus.finding is Finding.TUMOUR:
            reason = f"Focal tumour in {suspect.sum()} of {used.sum()} fields."
            # Fields that are only partly tumour look like a lower grade than they are.
            if classes.is_tumour.sum() > 1:
                reason, focus = (
                    f"{reason} That is too little to say which kind.",
                    focus._replace(verdict=INCONCLUSIVE),
                )
            return focus._replace(reason=reason, tumour_fraction=fraction)
    if whole.finding is Finding.NO_TUMOUR:
        doubt = _unassessed(evidence, rules.novelty_limit)
        suspect |= _stands_out(evidence, tumour, rules.standing_out)
        if convincing.any() or _is_focus(evidence, suspect):
            doubt = (
                f"Tumour is suspected in {suspect.sum()} of {used.sum()} fields, though the rest look normal."
            )
        if doubt:
            return Decision(Finding.UNCERTAIN, INCONCLUSIVE, doubt, whole.probabilities, fraction)
    return whole._replace(tumour_fraction=fraction)


def log_odds(tumour: Floats) -> Floats:
    return np.log((tumour + _SUREST) / (1 - tumour + _SUREST))


def _stands_out(evidence: Evidence, tumour: Floats, margin: float | None) -> NDArray[np.bool_]:
    """Patients differ more than their fields do, so a faint focus shows best against its own brain."""
    odds, used = log_odds(tumour), evidence.used
    # A field that is mostly glass strays further by chance.
    excess = (odds - np.median(odds[used])) * np.sqrt(evidence.tissue / (evidence.tissue[used].max() + 1e-12))
    return np.asarray(used & (excess > (np.inf if margin is None else margin)))


def _nothing_to_judge(evidence: Evidence) -> str:
    used, everything = evidence.used, np.ones(len(evidence.used), dtype=bool)
    if not len(used):
        return "The specimen holds no fields."
    if not used.any():
        return f"No field could be used: {_rejections(evidence)}."
    if _share(evidence, used, evidence.scored) <= 0.5 or _share(evidence, used, everything) < MIN_ASSESSED:
        return f"Too little of the tissue could be used: {_rejections(evidence)}."
    return ""


def _unassessed(evidence: Evidence, novelty_limit: float) -> str:
    """Why what was left out could hide tumour, if it could. Necrosis and blood are dropped as unfamiliar."""
    if INTERRUPTED in evidence.rejected:
        return f"No tumour was seen, but some of the specimen was {INTERRUPTED}."
    everything = np.ones(len(evidence.used), dtype=bool)
    assessed = _share(evidence, evidence.used, everything)
    # Slivers at the rim of the tissue are often too faint to judge. Whole fields are another matter.
    lost = ~evidence.scored & (evidence.tissue >= evidence.tissue.max() / 2)
    if assessed < MIN_ASSESSED_FOR_NORMAL - 1e-9 or _is_focus(evidence, lost):
        return (
            f"No tumour was seen, but {max(1 - assessed, 0.01):.0%} of the tissue was not assessed: "
            f"{_rejections(evidence)}."
        )
    far_beyond = evidence.novelty > FAR_BEYOND_LIMIT * novelty_limit
    unfamiliar = evidence.places[evidence.novelty > novelty_limit]
    if _share(evidence, far_beyond, everything) >= 0.01 or has_patch(unfamiliar, PATCH_FIELDS):
        return f"No tumour was seen, but a patch is {UNFAMILIAR} and could hide some."
    return ""


def _answer(evidence: Evidence, fields: NDArray[np.bool_], rules: Rules) -> Decision:
    """The calibrated answer from these fields alone."""
    classes = rules.classes
    choices = [choices for choices in rules.by_size if choices.min_fields <= fields.sum()][-1]
    questions = (choices.finding, choices.normal_kind, choices.tumour_kind)
    raw = pool(evidence.scores[fields], evidence.tissue[fields], classes)
    sides, *kinds = (
        one if ask is None else ask.calibrate(one) for ask, one in zip(questions, raw, strict=True)
    )
    probabilities = np.zeros(len(classes))
    probabilities[~classes.is_tumour], probabilities[classes.is_tumour] = (
        sides[0] * kinds[0],
        sides[1] * kinds[1],
    )
    side = 1 if choices.finding is None else choices.finding.name(sides)
    if side is None:
        reason = _why_not(choices.finding, "whether this is tumour")
        return Decision(Finding.UNCERTAIN, INCONCLUSIVE, reason, probabilities, None)
    ask = questions[1 + side]
    kind = 0 if ask is None else ask.name(kinds[side])
    names = [name for name, tumour in zip(classes.names, classes.is_tumour, strict=True) if tumour == side]
    verdict = INCONCLUSIVE if kind is None else names[kind]
    reason = _why_not(ask, "which kind this is") if kind is None else ""
    if not classes.detects:
        return Decision(
            Finding.UNCERTAIN, verdict, f"{NO_NORMAL_CLASS} {reason}".strip(), probabilities, None
        )
    return Decision(Finding.TUMOUR if side else Finding.NO_TUMOUR, verdict, reason, probabilities, None)


def _why_not(choice: Choice | None, question: str) -> str:
    if choice is not None and not choice.beats_chance:
        return f"The model {CHANCE} at telling {question}."
    return f"The evidence is too weak to say {question}."


def _is_focus(evidence: Evidence, fields: NDArray[np.bool_]) -> bool:
    """More than stray fields: a share of the tissue, however scattered, or one patch, however small."""
    return _share(evidence, fields, evidence.used) >= FOCAL_SHARE or has_patch(
        evidence.places[fields], PATCH_FIELDS
    )


def _share(evidence: Evidence, part: NDArray[np.bool_], whole: NDArray[np.bool_]) -> float:
    tissue = evidence.tissue + 1e-12 * evidence.scored
    return float(tissue[part].sum() / tissue[whole].sum())


def _rejections(evidence: Evidence) -> str:
    total = len(evidence.rejected)
    commonest = list(evidence.rejections().items())[:3]
    return "; ".join(f"{reason} ({count} of {total})" for reason, count in commonest)
