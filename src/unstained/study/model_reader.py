"""A model's verdicts as one more reader's answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.named_rows import NamedRows, read_named_rows
from unstained.formats.text import read_text
from unstained.study import calls
from unstained.study.calls import Call, Response
from unstained.study.cases import Spellings
from unstained.study.responses import Responses

MODEL = "Model"
_COLUMNS = dict.fromkeys(("case", "specimen", "patient", "finding", "verdict"), ())


@dataclass(frozen=True)
class Verdicts:
    answers: list[Response]
    notes: list[str]


def read_verdicts(path: Path, study: Responses) -> Verdicts:
    """From the lines of `diagnose --json`, or a sheet such as the `specimens.csv` of `evaluate`.

    The model reads the new arm. Declining to answer counts as wrong, as it does for a person.
    """
    if Spellings(answer.reader for answer in study.answers).find(MODEL):
        raise InputError(f"A reader is already called {MODEL}. Rename them to add a model's verdicts.")
    is_json = path.suffix.lower() in (".json", ".jsonl", ".txt") and read_text(path).lstrip().startswith("{")
    table = _json_lines(path) if is_json else read_named_rows(path, _COLUMNS, required=("finding", "verdict"))
    answers: dict[str, Response] = {}
    names = Spellings(study.truth)
    for number, row in table.rows.items():
        with table.checking(number):
            if (case := _case_of(row, names, study.sources)) is None:
                continue
            if case in answers:
                raise InputError(
                    f"case {case} has several verdicts; keep the one for the specimen that was read"
                )
            call = Call(calls.lesional_from(row["finding"]), None, row["verdict"])
            answers[case] = Response(MODEL, case, study.arms[0], call)
    table.refuse_if_faulty()
    if not answers:
        raise InputError(f"Nothing in {path} is a case of this study. Add a `case` column that names them.")
    notes = ["The model's figures hold only if none of these patients was in its training cohort."]
    if len(answers) < len(study.truth):
        notes.append(f"The model has verdicts for only {len(answers)} of the {len(study.truth)} cases.")
    if any(row.get("phantom_model") == "True" for row in table.rows.values()):
        notes.append("The model was trained on phantoms (simulated tissue).")
    return Verdicts(list(answers.values()), notes)


def _json_lines(path: Path) -> NamedRows:
    rows = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            if line.strip():
                row = json.loads(line)
                rows[number] = {key: str(row[key]) for key in ("finding", "verdict", *row)}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"Line {number} of {path} is not a line of `diagnose --json`.") from error
    return NamedRows(path, {}, rows)


def _case_of(row: Mapping[str, str], names: Spellings, sources: Mapping[Path, str]) -> str | None:
    if row.get("case"):
        return names.find(row["case"])
    specimen = Path(row.get("specimen", ""))
    # Codes may hold dots: 7.1.ome.tif is case 7.1 sooner than case 7.
    stems = (specimen.name.rsplit(".", cuts)[0] for cuts in range(specimen.name.count(".") + 1))
    by_name = map(names.find, (str(specimen), *stems, row.get("patient", "")))
    return sources.get(specimen.resolve()) or next(filter(None, by_name), None)
