"""Everything that was answered in a study, and the sheet that brings it from one run elsewhere."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.named_rows import read_named_rows
from unstained.study import calls
from unstained.study.calls import Call, Response
from unstained.study.cases import Spellings, read_truth, standard_arm, truth_of

COLUMNS = {
    "reader": ("rater", "pathologist", "observer"),
    "case": ("case_id", "patient"),
    "arm": ("modality", "method"),
    "lesional": (),
    "grade": (),
    "diagnosis": ("answer", "response"),
    "true_lesional": ("truth_lesional",),
    "true_grade": ("truth_grade",),
    "true_diagnosis": ("truth", "truth_diagnosis", "label"),
}


@dataclass(frozen=True)
class Responses:
    title: str
    truth: Mapping[str, Call]
    arms: Sequence[str]
    """The new method, and then the standard if there is one."""
    answers: Sequence[Response]
    asked: Collection[str] = tuple(calls.LEVELS)
    """The levels that readers answered at. The others have to follow from the diagnosis."""
    choices: Sequence[str] = ()
    margin: float | None = None
    """The one that was fixed in advance, if that is known."""
    phantom: bool = False
    sources: Mapping[Path, str] = field(default_factory=dict)
    """The case that each image belongs to."""


def read_responses(
    path: Path, cases: Path | None, normal: Collection[str], standard: str | None
) -> Responses:
    """A row for each reader, case and arm. The truth is in the same rows, or in the sheet `cases`."""
    table = read_named_rows(path, COLUMNS, required=("reader", "case", "arm"))
    asked = [level for level in calls.LEVELS if level in table.headings]
    if not asked:
        raise InputError(f"{path} has no answers: it needs a `lesional`, `grade` or `diagnosis` column.")
    if cases is None and not {"true_diagnosis", "true_lesional"} & table.headings.keys():
        raise InputError(f"{path} has no `true_diagnosis` column. Add one, or give the truth with --cases.")
    truth = read_truth(cases, normal) if cases else truth_of(table, normal, "true_")
    readers, arms, names = Spellings(), Spellings(), Spellings(truth)
    answers: dict[tuple[str, str, str], Response] = {}
    for number, row in table.rows.items():
        with table.checking(number):
            if (case := names.find(row["case"])) is None:
                raise InputError(f"case {row['case']} is not in {cases}")
            key = readers.of(row["reader"]), case, arms.of(row["arm"])
            if key in answers:
                raise InputError("{} has already answered {} in {}".format(*key))
            answers[key] = Response(*key, calls.call_from(row, row.get("diagnosis") or None))
    table.refuse_if_faulty()
    found = list(arms.first.values())
    if len(found) > 2:
        raise InputError(f"{path} has {len(found)} arms ({', '.join(found)}), and at most two are compared.")
    if len(found) == 2:
        found.sort(key=standard_arm(found, standard).__eq__)
    return Responses("Reader study", truth, found, list(answers.values()), asked)
