"""The words that go with a diagnosis into every other system, where our report does not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unstained.diagnosis import INCONCLUSIVE, NON_DIAGNOSTIC, PHANTOM_NOTICE, RESEARCH_USE, Finding
from unstained.report import wording

PHANTOM_SPECIMEN = "This specimen is a phantom (simulated tissue), and not from a patient."
NO_ANSWER = "No answer was reached: this does not rule tumour out."
# Vermilion and blue stay distinct in every common kind of colour blindness.
COLOURS = {
    Finding.TUMOUR: (213, 94, 0),
    Finding.NO_TUMOUR: (0, 114, 178),
    Finding.UNCERTAIN: (240, 228, 66),
    Finding.NON_DIAGNOSTIC: (150, 150, 150),
}


@dataclass(frozen=True)
class Statement:
    summary: Mapping[str, Any]
    """As `Diagnosis.summary` gives it."""
    phantom_specimen: bool

    @property
    def finding(self) -> Finding:
        return Finding(self.summary["finding"])

    @property
    def is_definite(self) -> bool:
        return self.finding in (Finding.TUMOUR, Finding.NO_TUMOUR)

    @property
    def phantom_model(self) -> bool:
        return bool(self.summary.get("phantom_model"))

    @property
    def phantom_mark(self) -> str:
        return "PHANTOM" if self.phantom_specimen else "PHANTOM MODEL" * self.phantom_model

    @property
    def caution(self) -> str:
        """What must be known about even the smallest exported piece. Empty if there is nothing."""
        return ", ".join(filter(None, [self.phantom_mark, "" if self.is_definite else self.finding.upper()]))

    @property
    def headline(self) -> str:
        """At most 40 characters. The warning comes first, since lists cut long names short."""
        finding = self.finding.upper()
        if self.finding is Finding.TUMOUR and self.summary["verdict"] == INCONCLUSIVE:
            finding += ", kind uncertain"
        return " - ".join(filter(None, [self.phantom_mark, finding]))

    @property
    def details(self) -> list[str]:
        summary, lines = self.summary, []
        verdict, fraction = summary["verdict"], summary["tumour_fraction"]
        if verdict not in (INCONCLUSIVE, NON_DIAGNOSTIC):
            lines.append(wording.verdict_sentence(verdict, summary["probabilities"]))
        lines += [summary["reason"], "" if self.is_definite else NO_ANSWER]
        if fraction is not None and self.finding is not Finding.NON_DIAGNOSTIC:
            lines.append(f"{wording.share(fraction)} of the assessed tissue looks like tumour.")
        reasons = "; ".join(
            f"{number} {reason}" for reason, number in list(summary.get("rejections", {}).items())[:3]
        )
        rejected = f"{summary['fields_rejected']} rejected" + f" ({reasons})" * bool(reasons)
        lines.append(f"Fields: {summary['fields_used']} used, {rejected}.")
        return list(filter(None, lines))

    @property
    def notices(self) -> list[str]:
        notices = [PHANTOM_SPECIMEN * self.phantom_specimen, PHANTOM_NOTICE * self.phantom_model]
        return [*filter(None, notices), RESEARCH_USE]

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.details, *self.notices])
