"""A reader study's report, around the table of Figure 5 in Hollon et al. (2018)."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from unstained.panels import Table
from unstained.report.page import Page, Section
from unstained.report.wording import counted, interval
from unstained.stats.agreement import Agreement, Comparison
from unstained.stats.intervals import Estimate
from unstained.study.analysis import InArm, OfLevel
from unstained.study.calls import LEVELS
from unstained.study.results import ALL_READERS, Results

_METHODS = (
    "Ranges are 95% intervals. One reader's accuracy and raw agreement have exact (Clopper-Pearson) "
    "intervals. Kappas, and figures over all readers, have Bayesian bootstrap intervals over cases, with "
    "one imaginary case added against each end so that perfect agreement still has a range. They speak of "
    "these readers, not of readers in general.",
    "Non-inferiority is shown when the whole interval of the difference lies above minus the margin "
    "(one-sided p under 0.025). For one reader this is Tango's score test for paired proportions. No "
    "correction is made for testing several readers and levels. Failing to show it does not show that an "
    "arm is worse.",
    "Grade is scored on cases that have a true grade; calling one of them not lesional is a wrong grade. "
    "“Undecided” is a wrong answer, and a category of its own in kappa. Missing answers are left out. "
    "Kappa is undefined (–) when all answers fall in one category.",
)


def study_page(results: Results) -> Page:
    study = results.study
    size = f"{counted(len(results.people), 'reader')} and {counted(len(study.truth), 'case')}"
    sections = [Section("Summary", _by_level(summary_table(results)))]
    sections += [
        Section(LEVELS[name], _tables(level, results), [f"{counted(level.cases, 'case')}."])
        for name, level in results.levels.items()
    ]
    return Page(
        study.title,
        f"{size}, in {' and '.join(study.arms)}.",
        [*sections, Section("Methods", [], _METHODS)],
        headline(results),
        conclusion=conclusion(results),
        warnings=results.warnings,
    )


def headline(results: Results) -> str:
    if not results.levels:
        return "Nothing could be scored yet."
    if len(results.study.arms) == 1:
        return f"Accuracy on {results.study.arms[0]}"
    new, standard = results.study.arms
    shown = sum(
        bool(one.new_less_standard and one.new_less_standard.non_inferior) for one in results.levels.values()
    )
    return (
        f"Non-inferiority of {new} to {standard} (margin {100 * results.margin:g} points): "
        f"shown at {shown} of {counted(len(results.levels), 'level')}."
    )


def conclusion(results: Results) -> list[str]:
    sentences = []
    for name, level in results.levels.items():
        accuracies = " and ".join(f"{_share(one)} on {arm}" for arm, one in level.accuracy.items())
        gap = level.new_less_standard
        ending = (
            f"; difference {_points(gap.difference)} points: {_outcome(gap, results.margin)}" if gap else ""
        )
        sentences.append(f"{LEVELS[name]}: accuracy {accuracies}{ending}.")
    return sentences


def summary_table(results: Results) -> Table:
    """Figure 5: each reader's accuracy and kappas, at each level."""
    arms = results.study.arms
    paired = len(arms) == 2
    rows = []
    for name, level in results.levels.items():
        for reader, found in level.readers.items():
            each = [found.arms.get(arm) for arm in arms]
            row = [LEVELS[name], reader, *(_tally(one) if one else "" for one in each)]
            row += [_value(found.between_arms.kappa) if found.between_arms else ""] * paired
            rows.append(
                row + [_value(one.kappa_with_truth) if one else "" for one in each] + [""] * len(arms)
            )
        means = [_value(level.accuracy[arm], ".0%") for arm in arms]
        among = [_value(level.fleiss[arm].kappa) for arm in arms]
        rows.append([LEVELS[name], ALL_READERS, *means, *[""] * (paired + len(arms)), *among])
    columns = ["Level", "Reader", *(f"Right, {arm}" for arm in arms), *["κ between arms"] * paired]
    columns += [*(f"κ with truth, {arm}" for arm in arms), *(f"Fleiss κ, {arm}" for arm in arms)]
    return Table("Accuracy and agreement", columns, rows, wide=True)


def _by_level(table: Table) -> list[Table]:
    return [
        Table(title, table.columns[1:], [row[1:] for row in rows], wide=True)
        for title, rows in groupby(table.rows, key=itemgetter(0))
    ]


def _tables(level: OfLevel, results: Results) -> list[Table]:
    arms = results.study.arms
    return [
        _accuracy(level),
        *([_between(level, results)] if len(arms) == 2 else []),
        _among(level, arms),
        _by_class(level),
    ]


def _accuracy(level: OfLevel) -> Table:
    rows = [
        [
            reader,
            arm,
            f"{one.right}/{one.answered}",
            _share(one.accuracy),
            _with_interval(one.kappa_with_truth),
            _errors(one),
        ]
        for reader, found in level.readers.items()
        for arm, one in found.arms.items()
    ]
    rows += [[ALL_READERS, arm, "", _share(one), "", ""] for arm, one in level.accuracy.items()]
    columns = ["Reader", "Arm", "Right", "Accuracy", "Cohen's κ", "Errors (truth → answer)"]
    return Table("Against the truth", columns, rows, wide=True)


def _between(level: OfLevel, results: Results) -> Table:
    def test(gap: Comparison) -> list[str]:
        p = "–" if math.isnan(gap.p) else "< 0.001" if gap.p < 0.001 else f"{gap.p:.3f}"
        return [_points(gap.difference), p, _outcome(gap, results.margin)]

    rows = [
        [reader, *_agreement(found.between_arms), *test(found.new_less_standard)]
        for reader, found in level.readers.items()
        if found.between_arms and found.new_less_standard
    ]
    rows += [[ALL_READERS, str(gap.cases), "", "", *test(gap)] for gap in [level.new_less_standard] if gap]
    columns = ["Reader", "Pairs", "Same answer", "Cohen's κ", "Difference (points)", "p", "Result"]
    caption = "The difference is accuracy on {} less that on {}.".format(*results.study.arms)
    return Table("Between the arms", columns, rows, caption=caption, wide=True)


def _among(level: OfLevel, arms: Sequence[str]) -> Table:
    rows = [[arm, *_agreement(found)] for arm, found in level.fleiss.items()]
    rows += [
        [f"{arms[0]}, with the model", *_agreement(found)] for found in [level.fleiss_with_model] if found
    ]
    return Table(
        "Among the readers", ["Arm", "Cases", "Pairs of readers who agree", "Fleiss' κ"], rows, wide=True
    )


def _by_class(level: OfLevel) -> Table:
    read = [(reader, arm, one) for reader, found in level.readers.items() for arm, one in found.arms.items()]
    rows = [
        [reader, arm, *("{}/{}".format(*tally) for tally in one.by_class.values())]
        for reader, arm, one in read
    ]
    return Table("Right answers by true class", ["Reader", "Arm", *read[0][2].by_class], rows, wide=True)


def _errors(found: InArm) -> str:
    return "; ".join(
        f"{truth} → {answer}" + f" ({times})" * (times > 1)
        for truth, answers in found.confusion.items()
        for answer, times in answers.items()
        if answer != truth
    )


def _outcome(gap: Comparison, margin: float) -> str:
    if not gap.cases:
        return "no pairs"
    if gap.non_inferior:
        return "non-inferior"
    return "inferior" if gap.difference.high < -margin else "non-inferiority not shown"


def _agreement(found: Agreement) -> list[str]:
    return [str(found.cases), _share(found.raw), _with_interval(found.kappa)]


def _tally(found: InArm) -> str:
    return f"{found.right}/{found.answered} ({found.accuracy.value:.0%})" if found.answered else "–"


def _value(estimate: Estimate, style: str = "z.2f") -> str:
    return "–" if math.isnan(estimate.value) else f"{estimate.value:{style}}"


def _with_interval(estimate: Estimate, style: str = "z.2f") -> str:
    return interval(None if math.isnan(estimate.value) else estimate._asdict(), style)


def _share(estimate: Estimate) -> str:
    return _with_interval(estimate, ".0%")


def _points(estimate: Estimate) -> str:
    return _with_interval(Estimate(*(100 * value for value in estimate)), "+z.1f")
