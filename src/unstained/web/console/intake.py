"""The live state of every scan, and the two threads that move it on: one watches and one diagnoses.

The instrument's files are the queue. Whatever has no outcome in the record for its files as they are now is
still to do, which is why a restart can neither lose a scan nor repeat one.
"""

import hashlib
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unstained.errors import InputError
from unstained.version import __version__
from unstained.web.console.completion import QUIET_TIME, progress
from unstained.web.console.examination import Outcome, examine, plainly
from unstained.web.console.files import File
from unstained.web.console.layout import Key, Sighting
from unstained.web.console.models import Models
from unstained.web.console.record import Record, RecordError
from unstained.web.console.scans import Scan, Stage
from unstained.web.console.watch import Watch

UPLOADS = "uploads"
LOOK_EVERY_S = 0.1
LOOK_WHILE_BUSY_S = 0.5
"""Looking slows a diagnosis, so it is done less often once one has taken this long."""
BLIND_AFTER_S = 5.0
MOST_ATTEMPTS = 6
_ACTIVE_CASES = 4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Wait:
    """What is known of a scan that has no outcome yet."""

    since: float
    """When its files last changed, by this machine's steady clock. A share's clock may be anywhere."""
    early_done: File | None = None
    """A done file that was already there when the data changed."""
    not_before: float = 0
    wanted_model: str | None = None
    completed_by: str = ""
    lack: str = ""
    attempt: int = 0
    """Counted once in a run, so that only stops add up, and not a full disk's many refusals."""


@dataclass(frozen=True, eq=False)
class State:
    """A moment's view, which never changes."""

    scans: Mapping[Key, Scan]
    cleared_at: float = 0
    """When a scan last vanished before it had a verdict. No headline older than this may come back."""


class Intake:
    def __init__(
        self, folder: Path, record: Record, models: Models, quiet_s: float, flags: Mapping[str, Any]
    ) -> None:
        self.record, self.models, self.quiet_s, self.flags = record, models, quiet_s, flags
        self.folder, self.uploads = folder, record.folder / UPLOADS
        self.uploads.mkdir(exist_ok=True)
        self._watches = Watch(folder), Watch(self.uploads, uploaded=True)
        settings = sorted(one.sha256 for one in models.serving), flags, __version__
        self._settings = hashlib.sha256(ascii(settings).encode()).hexdigest()
        self.state = State({scan.key: scan for scan in record.scans(self._settings)})
        self._waits: dict[Key, _Wait] = {}
        self._faults: dict[str, str] = {}
        self._looked_at: float | None = None
        self._busy_since = math.inf
        self._lock, self._wake, self._stopping = threading.Lock(), threading.Event(), threading.Event()
        self.look()

    @property
    def fault(self) -> str:
        """Why nothing on the screen can be taken as current, or "" if all is well."""
        is_blind = self._looked_at is None or time.monotonic() - self._looked_at > BLIND_AFTER_S
        return next(iter(self._faults.copy().values()), "The watched folder is not answering." * is_blind)

    def start(self) -> None:
        for name, step in (("watch", self._watch), ("work", self._work)):
            threading.Thread(target=self._repeat, args=(name, step), name=name, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def _repeat(self, name: str, step: Callable[[], None]) -> None:
        """Whatever goes wrong goes on the screen, and the thread lives to try again."""
        while not self._stopping.is_set():
            try:
                step()
                self._faults.pop(name, None)
            except Exception as error:  # noqa: BLE001
                known = str(error) if isinstance(error, RecordError) else ""
                message = known or f"The console cannot {name}: {error}".encode(errors="replace").decode()
                if self._faults.get(name) != message:
                    _log.error(message, exc_info=not isinstance(error, OSError))
                self._faults[name] = message
                self._stopping.wait(0.5)

    def _watch(self) -> None:
        began = time.monotonic()
        self.look()
        least_s = LOOK_WHILE_BUSY_S if began - self._busy_since > LOOK_WHILE_BUSY_S else LOOK_EVERY_S
        self._stopping.wait(max(least_s, min(time.monotonic() - began, 1)))

    def _work(self) -> None:
        self._wake.clear()
        self._busy_since = time.monotonic()
        if not self.work():
            self._busy_since = math.inf
            self._wake.wait(1)

    def look(self) -> None:
        """One pass over the folders."""
        began, scans = time.monotonic(), sorted(self.state.scans.values(), key=lambda one: -one.changed_at)
        active = {*list(dict.fromkeys(one.key.case for one in scans))[:_ACTIVE_CASES]}
        active |= {one.key.case for one in scans if one.stage.is_pending}
        sightings = self._watches[0].look(active) | self._watches[1].look(active)
        with self._lock:
            self._take_in(sightings)
            self._looked_at = time.monotonic()
        for scan in self.state.scans.values():
            if scan.stage is Stage.ARRIVING:
                self._consider(scan, began)

    def _take_in(self, sightings: Mapping[Key, Sighting]) -> None:
        scans, cleared_at = dict(self.state.scans), self.state.cleared_at
        latest = max([cleared_at, *(one.changed_at for one in scans.values())])
        for key in scans.keys() - sightings.keys():
            if scans[key].result is None:
                gone = scans.pop(key)
                self._waits.pop(key, None)
                cleared_at = max(cleared_at, gone.changed_at)
            elif scans[key].sighting is not None:
                scans[key] = replace(scans[key], sighting=None)
        fresh = [
            one for key, one in sightings.items() if key not in scans or not _same(scans[key].sighting, one)
        ]
        for sighting in sorted(fresh, key=lambda one: one.arrived_ns):
            key, old = sighting.key, scans.get(sighting.key)
            if old is not None and old.signature == sighting.signature:
                scans[key] = replace(old, sighting=sighting)
                if old.stage.is_pending:
                    self._waits.setdefault(key, _Wait(time.monotonic()))
                continue
            # What is there at the start came while nobody looked, and is as old as its files.
            now = time.time() if self._looked_at else min(time.time(), sighting.arrived_ns / 1e9)
            latest = max(now, latest + 1e-3)
            first = old or Scan(key, "", latest, latest, Stage.ARRIVING)
            scans[key] = replace(
                first,
                signature=sighting.signature,
                changed_at=latest,
                stage=Stage.ARRIVING,
                note="",
                result=None,
                revised=first.revised or first.result is not None,
                sighting=sighting,
            )
            self._waits[key] = _Wait(time.monotonic(), first.sighting.done if first.sighting else None)
        if scans != self.state.scans:
            self.state = State(scans, cleared_at)

    def _consider(self, scan: Scan, looked_at: float) -> None:
        """Queue a scan that is complete. Its files must have been the same at two looks at least."""
        wait = self._waits.get(scan.key)
        if wait is None or scan.sighting is None or looked_at <= max(wait.since, wait.not_before):
            return
        found = progress(scan.sighting, scan.sighting.done != wait.early_done)
        lack = plainly(found.lack, scan.sighting)
        if found.declared_by or looked_at - wait.since >= self.quiet_s:
            queued = replace(wait, completed_by=found.declared_by or QUIET_TIME, lack=lack)
            self._move(scan, queued, stage=Stage.QUEUED, note="")
            self._wake.set()
        elif scan.note != (note := lack or f"Waiting for a done file, or {self.quiet_s:g} s of quiet."):
            self._move(scan, wait, note=note)

    def _move(self, scan: Scan, wait: _Wait | None, **changes: Any) -> bool:
        """Change a scan's state, unless its files have changed meanwhile."""
        with self._lock:
            now = self.state.scans.get(scan.key)
            if now is None or (now.signature, now.changed_at) != (scan.signature, scan.changed_at):
                return False
            self.state = replace(self.state, scans={**self.state.scans, scan.key: replace(now, **changes)})
            self._waits.pop(scan.key, None)
            if wait is not None:
                self._waits[scan.key] = wait
        return True

    def retry(self, key: Key, wanted_model: str | None = None) -> None:
        """Examine a scan that has no verdict again, perhaps with the operator's choice of model."""
        scan = self.state.scans.get(key)
        if scan is not None and scan.stage in (Stage.NO_MODEL, Stage.FAILED):
            progress.cache_clear()
            wait = _Wait(time.monotonic() - self.quiet_s, wanted_model=wanted_model)
            self._move(scan, wait, stage=Stage.ARRIVING, note="")

    def work(self) -> bool:
        """Examine the newest scan in the queue, for that is the one that a surgeon is waiting for."""
        with self._lock:
            queue = [one for one in self.state.scans.values() if one.stage is Stage.QUEUED]
            if not queue:
                return False
            scan = max(queue, key=lambda one: one.changed_at)
            wait = self._waits[scan.key]
        if scan.id is None or not wait.attempt:
            scan_id, attempt = self.record.begin(scan, self._settings)
            scan, wait = replace(scan, id=scan_id), replace(wait, attempt=attempt)
        if self._move(scan, wait, stage=Stage.WORKING, id=scan.id):
            try:
                self._conclude(scan, wait)
            except Exception:
                self._move(scan, wait, stage=Stage.QUEUED)
                raise
        return True

    def _conclude(self, scan: Scan, wait: _Wait) -> None:
        assert scan.sighting is not None
        assert scan.id is not None
        outcome = self._outcome(scan.sighting, wait)
        has_changed = not wait.lack and not self.is_unchanged(scan.sighting)
        # A tile that will not read yet may be the last, still being written.
        quiet_at = wait.since + self.quiet_s
        is_hasty = outcome.stage is Stage.FAILED and time.monotonic() < quiet_at
        if has_changed or is_hasty:
            later = replace(wait, not_before=time.monotonic() if has_changed else quiet_at)
            self._move(scan, later, stage=Stage.ARRIVING)
            return
        self.record.finish(scan.id, outcome.stage, outcome.problem, outcome.entry, outcome.drafts)
        history = self.record.history(scan.id)
        self._move(
            scan,
            None,
            stage=outcome.stage,
            note=outcome.problem,
            result=history[0] if outcome.entry else None,
            revised=any(one.replaced_at for one in history),
        )

    def is_unchanged(self, sighting: Sighting) -> bool:
        again = self._watches[sighting.key.uploaded].case(sighting.folder)
        return any((one.key, one.signature) == (sighting.key, sighting.signature) for one in again)

    def _outcome(self, sighting: Sighting, wait: _Wait) -> Outcome:
        if wait.lack:
            return Outcome(Stage.FAILED, wait.lack)
        if wait.attempt > MOST_ATTEMPTS:
            return Outcome(Stage.FAILED, f"The console was stopped {MOST_ATTEMPTS} times while examining it.")
        try:
            return examine(sighting, wait.completed_by, self.models, wait.wanted_model, self.flags)
        except (InputError, OSError) as error:
            return Outcome(Stage.FAILED, plainly(error, sighting))
        except Exception as error:  # noqa: BLE001
            # One file that upsets a library must not hold up the specimens behind it.
            _log.exception("Could not examine %s", sighting.paths)
            return Outcome(Stage.FAILED, plainly(f"It could not be examined: {error!r}", sighting))


def _same(known: Sighting | None, seen: Sighting) -> bool:
    """Nearly always it is the very same object, which spares comparing an archive's worth of files."""
    return known is seen or known == seen
