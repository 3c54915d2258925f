"""Turns answers into classes at each level. Words that no one has mapped are never guessed at."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.named_rows import plain_name, read_named_rows
from unstained.study import calls
from unstained.study.calls import Call, Response
from unstained.study.cases import Spellings
from unstained.study.model_reader import MODEL
from unstained.study.responses import Responses

MAPPING_COLUMNS = {"answer": ("text", "response"), "diagnosis": ("class",), "lesional": (), "grade": ()}
Codes = dict[tuple[str, str, str], str]
"""A class for each reader, case and arm that has an answer."""


@dataclass(frozen=True)
class Coded:
    levels: Mapping[str, Codes]
    unmapped: Sequence[str]
    notes: Sequence[str]


def read_mapping(path: Path) -> dict[str, Call]:
    """What each free-text answer means. Rows that are still blank are left for later."""
    table = read_named_rows(path, MAPPING_COLUMNS, required=("answer",))
    if "diagnosis" not in table.headings:
        raise InputError(f"{path} needs a `diagnosis` column beside `answer`.")
    mapping: dict[str, Call] = {}
    answers, classes = Spellings(), Spellings()
    for number, row in table.rows.items():
        with table.checking(number):
            if row["diagnosis"]:
                meaning = calls.call_from(row, classes.of(row["diagnosis"]))
                if mapping.setdefault(answers.of(row["answer"]), meaning) != meaning:
                    raise InputError(f"{row['answer']!r} is mapped differently in an earlier row")
    table.refuse_if_faulty()
    return mapping


@dataclass
class _Glossary:
    study: Responses
    mapping: Mapping[str, Call]
    normal: Collection[str]
    strangers: set[str] = field(default_factory=set)
    """Classes in the mapping that neither a case nor the list of choices has: perhaps misspelt."""

    def __post_init__(self) -> None:
        self._truths = [truth for truth in self.study.truth.values() if truth.diagnosis]
        self._classes = Spellings([*self.study.choices, *(truth.diagnosis or "" for truth in self._truths)])
        self._meanings = {plain_name(answer): meaning for answer, meaning in self.mapping.items()}

    def meaning(self, text: str) -> Call | None:
        """The class that these words name, with whether it is lesional and, if that follows, its grade."""
        mapped = self._meanings.get(plain_name(text), Call())
        words = mapped.diagnosis or text
        if calls.is_unsure(words):
            return Call(*[calls.UNDECIDED] * 3)
        name = self._classes.find(words) or mapped.diagnosis
        if name is None:
            return None
        if not self._classes.find(name):
            self.strangers.add(name)
        alike = [truth for truth in self._truths if truth.diagnosis == name]
        by_name = calls.NOT_LESIONAL if Spellings(self.normal).find(name) else calls.LESIONAL
        lesional = mapped.lesional or _only({truth.lesional for truth in alike} or {by_name})
        grade = mapped.grade or _only({truth.grade or calls.UNGRADED for truth in alike})
        return Call(lesional, grade, name)


def code_answers(
    study: Responses, verdicts: Sequence[Response], mapping: Mapping[str, Call], normal: Collection[str]
) -> Coded:
    """A level is scored only if every answer can be: dropping those that cannot would flatter the readers."""
    glossary = _Glossary(study, mapping, normal)
    texts = Spellings(answer.call.diagnosis for answer in study.answers if answer.call.diagnosis)
    unmapped = sorted((text for text in texts.first.values() if not glossary.meaning(text)), key=str.casefold)
    levels, notes = {}, []
    for level, title in calls.LEVELS.items():
        if not any(getattr(truth, level) for truth in study.truth.values()):
            notes.append(f"{title}: not scored, as no case has a true {level}.")
            continue
        codes = _codes(level, study.answers, study.asked, glossary)
        if not codes:
            why = "some answers must be mapped first" if unmapped else f"the answers do not give the {level}"
            notes.append(f"{title}: not scored, as {why}.")
            continue
        of_model = _codes(level, verdicts, ("lesional",), glossary)
        if of_model is None:
            notes.append(
                f"{title}: the {MODEL.lower()} is left out, as its classes do not say. Map them to add it."
            )
        levels[level] = codes | (of_model or {})
    if glossary.strangers:
        notes.append(
            f"Mapped to classes that no case has, so always wrong: {', '.join(sorted(glossary.strangers))}."
        )
    return Coded(levels, unmapped if any(truth.diagnosis for truth in study.truth.values()) else [], notes)


def _codes(
    level: str, answers: Sequence[Response], asked: Collection[str], glossary: _Glossary
) -> Codes | None:
    codes = {}
    for answer in answers:
        call = answer.call
        if not getattr(glossary.study.truth[answer.case], level):
            continue
        named = Call()
        if call.diagnosis:
            named = glossary.meaning(call.diagnosis) or Call(grade=calls.grade_named(call.diagnosis))
        lesional = call.lesional or named.lesional
        if level == "lesional" and level in asked:
            said = call.lesional
        elif level == "grade" and level in asked:
            said = _at(level, call if call.grade else Call(lesional))
        else:
            said = _at(level, replace(named, lesional=lesional))
            if said is None and call.diagnosis:
                return None
        if said:
            codes[answer.reader, answer.case, answer.arm] = said
    return codes


def _at(level: str, call: Call) -> str | None:
    """A tumour that was called not lesional has been given the wrong grade, not no answer."""
    if level == "grade" and call.lesional == calls.NOT_LESIONAL:
        return calls.NOT_LESIONAL
    if level == "grade" and call.lesional == calls.UNDECIDED:
        return call.grade or calls.UNDECIDED
    said: str | None = getattr(call, level)
    return said


def _only(values: set[str | None]) -> str | None:
    return values.pop() if len(values) == 1 else None
