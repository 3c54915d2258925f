"""What the screen says. Every path that can put "no tumour detected" on it is in this file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from unstained.diagnosis import INCONCLUSIVE, NON_DIAGNOSTIC, Finding
from unstained.report import wording
from unstained.web.console.intake import State
from unstained.web.console.scans import Scan, Stage

FRESH_S = 20 * 60
"""How long a finding stays the headline."""
_TONES = {
    Finding.TUMOUR: "tumour",
    Finding.NO_TUMOUR: "clear",
    Finding.UNCERTAIN: "doubt",
    Finding.NON_DIAGNOSTIC: "void",
}


@dataclass(frozen=True)
class Message:
    """Each tone has its own symbol and pattern as well as its own colour."""

    tone: str
    words: str
    detail: str = ""


@dataclass(frozen=True)
class Biopsy:
    """One specimen, with what each instrument saw of it."""

    case: str
    name: str
    scans: tuple[Scan, ...]

    @cached_property
    def changed_at(self) -> float:
        return max(scan.changed_at for scan in self.scans)

    @property
    def time(self) -> float:
        """When its last verdict was given or, with none, when its files last changed."""
        return max(one.result.diagnosed_at if one.result else one.changed_at for one in self.scans)

    @property
    def is_pending(self) -> bool:
        return any(scan.stage.is_pending for scan in self.scans)

    @property
    def findings(self) -> set[Finding | None]:
        return {scan.result.finding if scan.result else None for scan in self.scans}

    @property
    def finding(self) -> Finding | None:
        """Any one instrument can find tumour, but it takes all of them to find none."""
        if self.is_pending or self.findings == {None}:
            return None
        if Finding.TUMOUR in self.findings:
            return Finding.TUMOUR
        if self.findings == {Finding.NO_TUMOUR}:
            return Finding.NO_TUMOUR
        return (
            Finding.NON_DIAGNOSTIC if self.findings <= {Finding.NON_DIAGNOSTIC, None} else Finding.UNCERTAIN
        )

    @property
    def disagreement(self) -> str:
        results = [scan.result for scan in self.scans if scan.result]
        if {Finding.TUMOUR, Finding.NO_TUMOUR} <= self.findings:
            return "The instruments disagree"
        if len({one.finding for one in results}) > 1:
            return "The instruments differ"
        # Models with different classes cannot be compared by name.
        kinds = defaultdict(set)
        for one in results:
            if one.summary["verdict"] not in (INCONCLUSIVE, NON_DIAGNOSTIC):
                kinds[frozenset(one.summary["probabilities"])].add(one.summary["verdict"])
        return "The instruments differ on the kind" * any(len(named) > 1 for named in kinds.values())

    @property
    def message(self) -> Message:
        if len(self.scans) == 1 or self.finding is None:
            scan = max(self.scans, key=lambda one: (one.stage.is_pending, one.changed_at))
            alone = scan_message(scan)
            return replace(alone, detail=": ".join(filter(None, [scan.instrument, alone.detail])))
        detail = "Not every instrument gave a verdict" * (None in self.findings)
        agreement = f"{len(self.scans)} instruments agree"
        return Message(
            _TONES[self.finding], self.finding.capitalize(), self.disagreement or detail or agreement
        )


@dataclass(frozen=True)
class Headline:
    message: Message
    biopsy: Biopsy | None = None


def scan_message(scan: Scan) -> Message:
    if scan.result is not None:
        summary, finding = scan.result.summary, scan.result.finding
        return Message(_TONES[finding], finding.capitalize(), summary["reason"] or verdict_words(scan))
    if scan.stage.is_pending:
        words = "Arriving…" if scan.stage is Stage.ARRIVING else "Diagnosing…"
        return Message(
            "pending", words, ("The earlier verdict is withdrawn. " * scan.revised + scan.note).strip()
        )
    return Message("fault" if scan.stage is Stage.FAILED else "plain", "No verdict", scan.note)


def verdict_words(scan: Scan) -> str:
    """The class, how probable it is, and the tumour fraction, as far as there are any."""
    summary = scan.result.summary if scan.result else {}
    if not summary.get("probabilities"):
        return ""
    verdict = summary["verdict"]
    words = [
        verdict
        if verdict == INCONCLUSIVE
        else f"{verdict} {wording.probability(summary['probabilities'][verdict])}"
    ]
    if summary["tumour_fraction"] is not None:
        words.append(f"tumour fraction {wording.share(summary['tumour_fraction'])}")
    return " · ".join(words)


def clock(moment: float, now: float) -> str:
    when = datetime.fromtimestamp(moment)
    return (
        f"{when:%H:%M:%S}" if when.date() == datetime.fromtimestamp(now).date() else f"{when:%Y-%m-%d %H:%M}"
    )


def biopsies(scans: Iterable[Scan]) -> list[Biopsy]:
    """In the order of their arrival."""
    groups = defaultdict(list)
    for scan in sorted(scans, key=lambda one: one.arrived_at):
        groups[scan.key.case, scan.key.specimen].append(scan)
    return [Biopsy(case, name, tuple(own)) for (case, name), own in groups.items()]


def headline(
    state: State, everything: Sequence[Biopsy], case: str | None, fault: str, now: float
) -> Headline:
    """The finding on the newest specimen of all, if it is this case's and can still be taken as current."""
    if fault:
        return Headline(Message("fault", "Console fault", fault))
    idle = Headline(Message("plain", "Waiting for a specimen"))
    if not everything:
        return idle
    newest = max(everything, key=lambda one: one.changed_at)
    if case not in (None, newest.case):
        return Headline(Message("plain", "Not the current case", f"The newest specimen is in {newest.case}."))
    awaited = [one for one in everything if one.case == newest.case and one.is_pending]
    if awaited and newest.finding is not Finding.TUMOUR:
        newest = max(awaited, key=lambda one: one.changed_at)
    if not newest.is_pending:
        if newest.changed_at < state.cleared_at or any(scan.sighting is None for scan in newest.scans):
            return idle
        if not -60 < now - min(newest.time, newest.changed_at) < FRESH_S:
            return replace(idle, message=replace(idle.message, detail="Earlier findings are listed below."))
    return Headline(newest.message, newest)
