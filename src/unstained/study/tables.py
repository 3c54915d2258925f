"""The tables of numbers that `study analyse` writes, and its sheet for mapping free text."""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from unstained.formats.tables import write_csv, write_json
from unstained.stats.intervals import Estimate
from unstained.study.analysis import OfLevel
from unstained.study.calls import Call
from unstained.study.results import ALL_READERS, Results


def write_figures(results: Results, out: Path) -> None:
    """Every figure, nested in `metrics.json` and a row each in `figures.csv`."""
    arms = dict(zip(("new_arm", "standard_arm"), results.study.arms, strict=False))
    facts = {"margin": results.margin, "warnings": list(results.warnings), "unmapped": list(results.unmapped)}
    write_json(out / "metrics.json", arms | facts | {"levels": dict(results.levels)})
    columns = ["level", "reader", "arm", "figure", "cases", *Estimate._fields, "p"]
    rows = ([level, *row] for level, figures in results.levels.items() for row in _figure_rows(figures))
    write_csv(out / "figures.csv", columns, (row + [None] * (len(columns) - len(row)) for row in rows))


def _figure_rows(level: OfLevel) -> Iterator[list[Any]]:
    for name, reader in level.readers.items():
        for arm, found in reader.arms.items():
            yield [name, arm, "accuracy", found.answered, *found.accuracy]
            yield [name, arm, "kappa with truth", found.answered, *found.kappa_with_truth]
        if between := reader.between_arms:
            yield [name, "both", "agreement between arms", between.cases, *between.raw]
            yield [name, "both", "kappa between arms", between.cases, *between.kappa]
        if gap := reader.new_less_standard:
            yield [name, "both", "difference in accuracy", gap.cases, *gap.difference, gap.p]
    for arm, among in level.fleiss.items():
        yield [ALL_READERS, arm, "accuracy", None, *level.accuracy[arm]]
        yield [ALL_READERS, arm, "agreement among readers", among.cases, *among.raw]
        yield [ALL_READERS, arm, "Fleiss kappa", among.cases, *among.kappa]
    if gap := level.new_less_standard:
        yield [ALL_READERS, "both", "difference in accuracy", gap.cases, *gap.difference, gap.p]


def draft_mapping(results: Results, mapping: Mapping[str, Call], out: Path) -> Path:
    """A sheet to fill in. It names no case, arm or reader, so that whoever maps the words is blinded too.

    It takes a new name each time, since an earlier draft may hold somebody's work.
    """
    names = (out / f"mapping{f'-{number}' * (number > 1)}.csv" for number in count(1))
    path = next(name for name in names if not name.exists())
    rows = [[text, None, None, None] for text in results.unmapped]
    rows += [[text, call.diagnosis, call.lesional, call.grade] for text, call in mapping.items()]
    width = 2 if not any(any(row[2:]) for row in rows) else 4
    write_csv(path, ["answer", "diagnosis", "lesional", "grade"][:width], (row[:width] for row in rows))
    return path
