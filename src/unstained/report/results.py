"""The files that `train`, `evaluate` and `diagnose --out` leave behind."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from unstained.diagnosis import Diagnosis
from unstained.fields import PLACE
from unstained.formats.atomic import write_text
from unstained.formats.tables import write_csv, write_json
from unstained.model.model import Model
from unstained.model.outcomes import Study
from unstained.report.record import RECORD, write_record
from unstained.report.sources import Source
from unstained.report.specimen import specimen_page
from unstained.report.validation import validation_page
from unstained.specimen import Image, Specimen


def write_study(study: Study, out: Path) -> None:
    """The page is drawn first, so that a failure cannot leave new tables beside an old report."""
    html, names = validation_page(study).html(), study.model.classes.names
    folds = ["fold"] if "splits" in study.metrics else []
    fields, specimens = [], []
    for outcome in study.outcomes:
        entry, diagnosis = outcome.entry, outcome.diagnosis
        fold = [outcome.fold] * len(folds)
        for label, row in zip(outcome.field_labels.tolist(), _field_rows(diagnosis), strict=True):
            fields.append([entry.patient, entry.specimen, names[label], *fold, *row])
        probabilities = [(diagnosis.probabilities or {}).get(name) for name in names]
        summary = diagnosis.summary()
        specimens.append(
            [
                entry.patient,
                entry.specimen,
                names[outcome.label],
                *fold,
                *probabilities,
                *(summary[key] for key in _SPECIMEN_COLUMNS),
                entry.site,
            ]
        )
    known = ["patient", "specimen", "label", *folds]
    write_csv(out / "fields.csv", known + _field_columns(names), fields)
    write_csv(
        out / "specimens.csv",
        [*known, *(f"p_{name}" for name in names), *_SPECIMEN_COLUMNS, "site"],
        specimens,
    )
    write_json(out / "metrics.json", study.metrics | {"exclusions": [vars(one) for one in study.exclusions]})
    write_text(out / "report.html", html)


_SPECIMEN_COLUMNS = (
    "verdict",
    "finding",
    "reason",
    "tumour_fraction",
    "vote",
    "fields_used",
    "fields_rejected",
)


def write_diagnosis(
    model: Model,
    specimen: Specimen,
    diagnosis: Diagnosis,
    out: Path,
    sources: Sequence[Path] = (),
    diagnosed_at: datetime | None = None,
) -> None:
    """`sources` are the paths that the specimen was opened from; by default its name, if that is a path."""
    specimen = model.recipe.arrange(specimen)
    named = [Path(specimen.name)] if Path(specimen.name).exists() else []
    checked = [Source.of(path) for path in sources or named]
    # An earlier diagnosis must not leave its verdict, map or record beside this one.
    for stale in (out / "diagnosis.json", out / "report.html", out / RECORD, *out.glob("tumour-map*")):
        stale.unlink(missing_ok=True)
    maps = []
    if isinstance(specimen.parts[0], Image):
        from unstained.report.maps import MapPictures

        pictures = MapPictures(specimen, diagnosis, model.recipe)
        maps = pictures.panels()
        pictures.write(out)
    write_csv(out / "fields.csv", _field_columns(model.classes.names), _field_rows(diagnosis))
    write_text(out / "report.html", specimen_page(model, specimen, diagnosis, maps).html())
    write_record(model, specimen, diagnosis, checked, diagnosed_at or datetime.now(), out)
    write_json(out / "diagnosis.json", diagnosis.summary())


def _field_columns(names: tuple[str, ...]) -> list[str]:
    return [*(f"p_{name}" for name in names), "novelty", "rejected", "field", *(PLACE.names or ())]


def _field_rows(diagnosis: Diagnosis) -> Iterator[list[Any]]:
    evidence = diagnosis.evidence
    columns = (
        evidence.scores.tolist(),
        evidence.novelty.tolist(),
        evidence.rejected,
        evidence.places.tolist(),
    )
    for index, (scores, novelty, rejected, place) in enumerate(zip(*columns, strict=True)):
        yield [*scores, novelty, rejected, index, *place]
