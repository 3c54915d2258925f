"""A whole study's results, at every level that can be scored."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass

from unstained.errors import InputError
from unstained.formats.named_rows import plain_name
from unstained.study.analysis import OfLevel, analyse_level
from unstained.study.calls import Call
from unstained.study.coding import code_answers
from unstained.study.model_reader import Verdicts
from unstained.study.responses import Responses

USUAL_MARGIN = 0.1
ALL_READERS = "All readers"


@dataclass(frozen=True)
class Results:
    study: Responses
    people: Sequence[str]
    margin: float
    levels: Mapping[str, OfLevel]
    unmapped: Sequence[str]
    warnings: Sequence[str]


def analyse(
    study: Responses,
    *,
    mapping: Mapping[str, Call] | None = None,
    verdicts: Verdicts | None = None,
    normal: Collection[str] = ("normal",),
    margin: float | None = None,
) -> Results:
    margin = study.margin or USUAL_MARGIN if margin is None else margin
    if not 0 < margin < 1:
        raise InputError("The margin is a share between 0 and 1, such as 0.1.")
    people = list(dict.fromkeys(answer.reader for answer in study.answers))
    given = sum(any(astuple(answer.call)) for answer in study.answers)
    if not given:
        raise InputError("There are no answers yet.")
    coded = code_answers(study, verdicts.answers if verdicts else [], mapping or {}, normal)
    # In a fixed order, so that sorting a sheet cannot move a resampled interval.
    levels, cases = {}, sorted(study.truth.items(), key=lambda case: plain_name(case[0]))
    for level, codes in coded.levels.items():
        truth = {case: getattr(call, level) for case, call in cases if getattr(call, level)}
        levels[level] = analyse_level(truth, codes, people, study.arms, margin)
    warnings = ["These cases include phantoms (simulated tissue)."] * study.phantom
    if given < (wanted := len(people) * len(study.truth) * len(study.arms)):
        warnings.append(
            f"{wanted - given} of {wanted} answers are missing. Each figure uses the cases that it has."
        )
    if study.margin not in (None, margin):
        warnings.append(
            f"The margin was changed from the {100 * (study.margin or 0):g} points fixed in advance."
        )
    warnings += [*coded.notes, *(verdicts.notes if verdicts else [])]
    return Results(study, people, margin, levels, coded.unmapped, warnings)
