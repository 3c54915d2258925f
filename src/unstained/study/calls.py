"""What can be said of a case, at the three levels of Hollon et al. (2018), and the ways people write it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from unstained.errors import InputError
from unstained.formats.named_rows import plain_name

LEVELS = {"lesional": "Lesional or not", "grade": "Low or high grade", "diagnosis": "Diagnosis"}
LESIONAL, NOT_LESIONAL = "lesional", "not lesional"
LOW, HIGH, UNGRADED = "low", "high", "ungraded"
UNDECIDED = "undecided"
"""An answer like any other, and a wrong one. A missing answer is None."""

_UNSURE = dict.fromkeys(
    (
        UNDECIDED,
        "cannot tell",
        "uncertain",
        "unsure",
        "inconclusive",
        "indeterminate",
        "non diagnostic",
        "defer",
    ),
    UNDECIDED,
)
_LESIONAL_WORDS = (
    dict.fromkeys((LESIONAL, "lesion", "yes", "y", "true", "1", "tumour", "tumor"), LESIONAL)
    | dict.fromkeys(
        (NOT_LESIONAL, "non lesional", "nonlesional", "no", "n", "false", "0", "normal"), NOT_LESIONAL
    )
    | {"no tumour detected": NOT_LESIONAL}
    | _UNSURE
)
_GRADE_WORDS = (
    dict.fromkeys((LOW, "i", "ii", "1", "2"), LOW)
    | dict.fromkeys((HIGH, "iii", "iv", "3", "4"), HIGH)
    | dict.fromkeys(
        (UNGRADED, "none", "no", "not graded", "not applicable", "normal", NOT_LESIONAL), UNGRADED
    )
    | _UNSURE
)


@dataclass(frozen=True)
class Call:
    """The truth about a case, or a reader's answer."""

    lesional: str | None = None
    grade: str | None = None
    diagnosis: str | None = None


@dataclass(frozen=True)
class Response:
    reader: str
    case: str
    arm: str
    call: Call


def call_from(row: Mapping[str, str], diagnosis: str | None) -> Call:
    """A sheet's row, with whichever of the `lesional` and `grade` columns it has."""
    return Call(lesional_from(row.get("lesional", "")), grade_from(row.get("grade", "")), diagnosis)


def is_unsure(text: str) -> bool:
    return plain_name(text) in _UNSURE


def lesional_from(text: str) -> str | None:
    if not _is_given(text):
        return None
    if plain_name(text) not in _LESIONAL_WORDS:
        raise InputError(f"lesional is yes, no or undecided, not {text!r}")
    return _LESIONAL_WORDS[plain_name(text)]


def grade_named(text: str) -> str | None:
    """The grade that this text is, such as `WHO grade IV` or `low-grade`, if it is one."""
    return _GRADE_WORDS.get(plain_name(re.sub(r"\b(cns|who|grade)\b", "", plain_name(text))))


def grade_from(text: str) -> str | None:
    if not _is_given(text):
        return None
    if grade_named(text) is None:
        raise InputError(f"a grade is low, high, I to IV, ungraded or undecided, not {text!r}")
    return grade_named(text)


def _is_given(text: str) -> bool:
    return plain_name(text) not in ("", "na", "–")
