"""A specimen's numbers and figures: its probabilities, one field's evidence, and the model's credentials."""

from collections.abc import Mapping, Sequence

from nicegui import html, ui

from unstained.diagnosis import Diagnosis
from unstained.model.model import Model
from unstained.panels import Picture, Table
from unstained.report import wording
from unstained.report.figures import class_colours
from unstained.report.page import MAX_TABLE_ROWS, cell
from unstained.web.console.exhibit import Drawn
from unstained.web.console.headline import clock
from unstained.web.console.pages.frame import box, text
from unstained.web.console.scans import Result


def facts(rows: Sequence[tuple[str, object]]) -> None:
    with box("facts"):
        for name, value in rows:
            text(name, "quiet")
            text(str(value))


def _bars(probabilities: Mapping[str, float], diagnosis: Diagnosis) -> None:
    colours = class_colours(diagnosis.classes)
    with box("bars"):
        for name, probability in probabilities.items():
            text(name)
            with box("track"):
                box("").style(f"width: {probability:.1%}; background: {colours[name]}")
            text(wording.probability(probability))


def draw_verdict(diagnosis: Diagnosis) -> None:
    with box("card current"):
        text(f"Verdict: {diagnosis.verdict}", "heading")
        if diagnosis.probabilities is not None:
            _bars(diagnosis.probabilities, diagnosis)
        fraction = diagnosis.tumour_fraction
        rows: list[tuple[str, object]] = (
            [] if fraction is None else [("Tumour fraction", wording.share(fraction))]
        )
        rows.append(("Fields used", f"{diagnosis.fields_used} of {len(diagnosis.evidence.places)}"))
        facts(rows + [(f"Rejected: {why}", count) for why, count in diagnosis.evidence.rejections().items()])


def draw_field(diagnosis: Diagnosis, field: int, noun: str) -> None:
    evidence = diagnosis.evidence
    text(f"{noun} {field + 1}", "heading")
    # A score on unfamiliar tissue means nothing, nor does one that slipped through in a refused specimen.
    if evidence.used[field] and diagnosis.probabilities is not None:
        _bars(dict(zip(diagnosis.classes.names, evidence.scores[field].tolist(), strict=True)), diagnosis)
    else:
        text(f"Not assessed: {evidence.rejected[field] or 'the specimen is non-diagnostic'}.")
    if evidence.scored[field]:
        facts([("Novelty (typical is 1)", f"{evidence.novelty[field]:.2f}")])


def draw_model(model: Model, result: Result) -> None:
    metrics = model.validation
    with box("card"):
        text(f"Model {result.model_name}", "heading")
        figures = metrics["verdicts"].get("finding", {})
        rates = [
            (name.title(), wording.interval(figures.get(name), ".0%"))
            for name in ("sensitivity", "specificity")
        ]
        patients = wording.counted(metrics["cohort"]["patients"], "phantom" if model.phantom else "patient")
        facts(
            [*rates, ("Validated on", patients), ("Recipe", f"{model.recipe.modality} / {model.recipe.name}")]
        )
        for warning in wording.warnings(metrics):
            text(warning, "warning")


def draw_history(history: Sequence[Result], standing: Result | None, now: float) -> None:
    if not history:
        return
    with box("card history"):
        text("Record", "heading")
        for result in history:
            is_replaced = standing is None or result.id != standing.id
            if is_replaced:
                # Not in the finding's own words, lest a withdrawn all-clear be read as one.
                text(f"Replaced: the verdict was {result.summary['verdict']}", "replaced")
            rows = [("Diagnosed", clock(result.diagnosed_at, now)), ("Complete by", result.completed_by)]
            facts(
                [
                    *rows,
                    ("Input SHA-256", result.input_sha256[:16]),
                    ("Model SHA-256", result.model_sha256[:16]),
                ]
            )


def draw_figures(figures: Sequence[Drawn]) -> None:
    for panel, address in figures:
        with box("figure" + " wide" * panel.wide):
            text(panel.title, "heading")
            if isinstance(panel, Table):
                _table(panel)
            else:
                picture = ui.element("img").classes("" if isinstance(panel, Picture) else "plot")
                picture.props.update(src=address, alt=panel.title)
            text(panel.caption, "quiet")


def _table(table: Table) -> None:
    with html.table():
        for row in [table.columns, *table.rows[:MAX_TABLE_ROWS]]:
            with html.tr():
                for value in row:
                    with html.td():
                        text(cell(value))
