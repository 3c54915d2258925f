"""The report on one specimen."""

from collections.abc import Sequence
from datetime import datetime

from unstained.diagnosis import INCONCLUSIVE, NON_DIAGNOSTIC, Diagnosis, Finding
from unstained.model.model import Model
from unstained.panels import Bars, Panel, Table
from unstained.report import wording
from unstained.report.card import card_rows
from unstained.report.page import Page, Section
from unstained.specimen import Specimen

TONES = {Finding.TUMOUR: "tumour", Finding.NO_TUMOUR: "clear"}
MOST_FIELDS_LISTED = 40


def specimen_page(model: Model, specimen: Specimen, diagnosis: Diagnosis, maps: Sequence[Panel] = ()) -> Page:
    evidence = [*maps, *_probabilities(diagnosis), _counts(diagnosis)]
    evidence += model.recipe.explain_specimen(specimen, diagnosis, model.reference)
    validation = [wording.headline(model.validation), *wording.conclusion(model.validation)]
    return Page(
        f"Specimen {diagnosis.specimen}",
        f"Reported {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}.",
        [
            Section("Evidence", [*evidence, _fields(diagnosis)]),
            Section("The model", [Table("Model card", ["", ""], card_rows(model), wide=True)], validation),
        ],
        diagnosis.finding.value.capitalize(),
        TONES.get(diagnosis.finding, "doubt"),
        [sentence for sentence in (_verdict(diagnosis), diagnosis.reason) if sentence],
        wording.warnings(model.validation) + ["This specimen is a phantom."] * specimen.phantom,
        model.classes,
    )


def _verdict(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict == NON_DIAGNOSTIC or diagnosis.probabilities is None:
        return ""
    if diagnosis.verdict == INCONCLUSIVE:
        return "Verdict: inconclusive."
    return wording.verdict_sentence(diagnosis.verdict, diagnosis.probabilities)


def _probabilities(diagnosis: Diagnosis) -> list[Panel]:
    if diagnosis.probabilities is None:
        return []
    names = list(diagnosis.probabilities)
    series = {
        name: [value * (name == other) for other in names] for name, value in diagnosis.probabilities.items()
    }
    categories = [f"{name} {wording.probability(value)}" for name, value in diagnosis.probabilities.items()]
    return [
        Bars(
            "Probabilities",
            "Probability",
            categories,
            series,
            caption="These assume even odds before the test.",
        )
    ]


def _counts(diagnosis: Diagnosis) -> Table:
    rows: list[list[object]] = [["Fields used", diagnosis.fields_used]]
    rows += [[f"Rejected: {reason}", number] for reason, number in diagnosis.evidence.rejections().items()]
    if diagnosis.tumour_fraction is not None:
        rows.append(["Assessed tissue that looks like tumour", wording.share(diagnosis.tumour_fraction)])
    if diagnosis.vote is not None:
        rows.append(["Plain vote, before any safeguard", diagnosis.vote])
    return Table("Tally", ["", ""], rows)


def _fields(diagnosis: Diagnosis) -> Table:
    evidence, classes = diagnosis.evidence, diagnosis.classes
    # Scores of unfamiliar tissue, or of a non-diagnostic specimen, mean nothing and are not shown.
    counted = evidence.used & (diagnosis.finding is not Finding.NON_DIAGNOSTIC)
    order = list(range(len(evidence.places)))
    caption = "Novelty is 1 for a typical training field."
    if len(order) > MOST_FIELDS_LISTED:
        tumour = classes.tumour_probability(evidence.scores) * evidence.used
        order = (-tumour).argsort()[:MOST_FIELDS_LISTED].tolist()
        caption += f" These are the {MOST_FIELDS_LISTED} most like tumour; fields.csv has all."
    rows = [
        [
            index,
            *(f"{p:.2f}" if counted[index] else "" for p in evidence.scores[index]),
            evidence.novelty[index],
            evidence.rejected[index],
        ]
        for index in order
    ]
    return Table("Fields", ["Field", *classes.names, "Novelty", "Rejected"], rows, caption=caption, wide=True)
