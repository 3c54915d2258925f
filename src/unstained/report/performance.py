"""The validation report's tables and curves of performance."""

from typing import Any

import numpy as np

from unstained.classes import Classes
from unstained.model.outcomes import Rows, Study, field_rows, questions, specimen_rows
from unstained.panels import Curves, Panel, Series, Table
from unstained.report.page import Section
from unstained.report.wording import QUESTIONS, Metrics, headline_classes, interval
from unstained.stats import metrics as curves

FIGURES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}
RATES = ("sensitivity", "specificity", "ppv", "npv")
DIAGONAL = Series("", [0, 1], [0, 1], guide=True)


def question_sections(study: Study) -> list[Section]:
    classes = study.model.classes
    rows = {"fields": field_rows(study.outcomes), "specimens": specimen_rows(study.outcomes, classes)}
    asked = {level: questions(some, classes) for level, some in rows.items()}
    sections: list[Section] = []
    for question in asked["specimens"]:
        figures = {level: study.metrics[level][question] for level in rows if question in asked[level]}
        scored = {level: one for level, one in figures.items() if one["scored"]}
        panels: list[Panel] = [_figure_table(figures)]
        if question != "end_to_end" and any("auc" in one for one in scored.values()):
            panels += _curves({level: asked[level][question][0] for level in scored}, scored)
        panels += [_confusion(level, one) for level, one in scored.items()]
        if "specimens" in scored and len(scored["specimens"]["names"]) > 2:
            panels.append(_per_class(scored["specimens"]))
        text = [
            "Here the likeliest answer is forced wherever there is a score. "
            "In use, weak evidence gets no verdict."
        ]
        sections.append(Section(QUESTIONS[question], panels, [] if sections else text))
    return sections


def _figure_table(figures: Metrics) -> Table:
    rows = [
        [label, *(interval(one.get(name)) for one in figures.values())]
        for name, label in FIGURES.items()
        if any(name in one for one in figures.values())
    ]
    rows.append(
        ["Scored; not scored", *(f"{one['scored']:,}; {one['unscored']:,}" for one in figures.values())]
    )
    counting = [one.get("accuracy_counting_unscored", 0) for one in figures.values()]
    rows.append(["Accuracy, counting the unscored as wrong", *(f"{one:.2f}" for one in counting)])
    names = figures["specimens"]["names"]
    caption = (
        f"The positive class is {names[1]}."
        if len(names) == 2
        else "AUC and average precision are means over the classes."
    )
    caption += " Predictive values hold only for this cohort's mix of classes."
    if youden := figures.get("fields", {}).get("at_youden_threshold"):
        caption += (
            f" At Youden's threshold (about {youden['threshold']:.2f}, set on "
            "the other folds), sensitivity by field is "
            f"{interval(youden['sensitivity'])} and specificity {interval(youden['specificity'])}."
        )
    return Table(
        "Figures", ["", *(f"By {level[:-1]}" for level in figures)], rows, caption=caption, wide=True
    )


def _curves(rows: dict[str, Rows], figures: Metrics) -> list[Panel]:
    """Two classes get a curve for each level; more get one for each class, by field."""
    level, first = next(iter(figures.items()))
    if len(first["names"]) == 2:
        contrasts = {f"by {level[:-1]}": (some.where(some.scored), 1) for level, some in rows.items()}
    else:
        contrasts = {
            name: (rows[level].where(rows[level].scored), label) for label, name in enumerate(first["names"])
        }
    tables = {
        name: curves.ranking_table(one.truth == label, one.probabilities[:, label])
        for name, (one, label) in contrasts.items()
    }
    reliability = [
        Series(f"by {level[:-1]}", one["reliability"]["claimed"], one["reliability"]["observed"])
        for level, one in figures.items()
        if "reliability" in one
    ]
    rocs = [Series(name, *curves.roc_curve(table)) for name, table in tables.items()]
    precisions = [Series(name, *curves.precision_recall_curve(table)) for name, table in tables.items()]
    caption = "Classes weigh the same here, as the probabilities assume."
    panels: list[Panel] = [
        Curves("ROC", "1 − specificity", "Sensitivity", [DIAGONAL, *rocs]),
        Curves("Precision and recall", "Recall", "Precision", precisions),
        Curves(
            "Calibration",
            "Stated probability",
            "Observed share",
            [DIAGONAL, *reliability],
            markers=True,
            caption=caption,
        ),
    ]
    if "specimens" in rows:
        panels.append(_coverage(rows["specimens"]))
    return panels


def _coverage(rows: Rows) -> Curves:
    scored = rows.where(rows.scored)
    order = np.argsort(-scored.probabilities.max(axis=1), kind="stable")
    wrong = (scored.probabilities.argmax(axis=1) != scored.truth)[order]
    answered = np.arange(1, len(order) + 1)
    series = [
        Series("", [0, 1], [0, 0], guide=True),
        Series("", answered / len(rows.truth), wrong.cumsum() / answered),
    ]
    caption = "Answering only the most confident specimens. Non-diagnostic ones are never answered."
    return Curves(
        "Error against coverage", "Share of specimens answered", "Error among them", series, caption=caption
    )


def _confusion(level: str, figures: Metrics) -> Table:
    rows = [[name, *counts[:-1]] for name, counts in zip(figures["names"], figures["confusion"], strict=True)]
    caption = "Rows are the truth." + f" {figures['unscored']:,} more had no score." * bool(
        figures["unscored"]
    )
    return Table(
        f"Confusion by {level[:-1]}", ["", *figures["names"]], rows, caption=caption, wide=len(rows) > 4
    )


def _per_class(figures: Metrics) -> Table:
    rows = [[name, *(interval(one[rate]) for rate in RATES)] for name, one in figures["classes"].items()]
    return Table(
        "Each class against the rest, by specimen", ["", *(FIGURES[rate] for rate in RATES)], rows, wide=True
    )


def verdict_section(metrics: Metrics, classes: Classes) -> Section:
    verdicts = metrics["verdicts"]
    titles = {"finding": "The finding: tumour or not", "verdict": "The verdict: which class"}
    shown = ["finding"] * classes.detects + ["verdict"] * (len(classes) > 2 or not classes.detects)
    panels: list[Panel] = [
        _verdict_table(titles[question], verdicts[question], verdicts["error_level"]) for question in shown
    ]
    if "sites" in metrics:
        columns = ["Site", "Patients", "Specimens", "AUC by field", "Right", "Wrong", "No answer"]
        panels.append(
            Table("By site", columns, [_site_row(*site) for site in metrics["sites"].items()], wide=True)
        )
    text = "What the operator would have been told. An abstention never counts as right."
    return Section("Verdicts", panels, [text])


def _verdict_table(title: str, figures: Metrics, error_level: float) -> Table:
    columns = [
        "Truth",
        "Specimens",
        "Right",
        "Wrong",
        "Inconclusive",
        "Non-diagnostic",
        "Patients wronged",
        "Error at most",
        "More patients needed",
    ]
    rows = [
        [
            name,
            *(one[key] for key in ("specimens", "right", "wrong", "inconclusive", "non_diagnostic")),
            f"{one['patients_wrong']} of {one['patients']}",
            f"{one['error_upper_bound']:.0%}",
            one["more_patients_needed"],
        ]
        for name, one in figures["classes"].items()
    ]
    caption = (
        "A patient is wronged if any of their specimens got a wrong answer. "
        "The bound on that is exact and one-sided "
        f"(95%). The last column says how many more patients it takes to guarantee {error_level:.0%}."
    )
    return Table(title, columns, rows, caption=caption, wide=True)


def _site_row(name: str, site: Metrics) -> list[Any]:
    groups = headline_classes(site).values()
    right, wrong = (sum(group[key] for group in groups) for key in ("right", "wrong"))
    patients, specimens = site["cohort"]["patients"], site["cohort"]["specimens"]
    return [name, patients, specimens, interval(site["field_auc"]), right, wrong, specimens - right - wrong]
