"""`diagnose`."""

import json as json_module
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from unstained.cli import flags
from unstained.cli.output import BAD_INPUT, DONE, SOME_FAILED, warn
from unstained.errors import InputError

if TYPE_CHECKING:
    from unstained.cli.journal import Journal
    from unstained.model.model import Model
    from unstained.specimen import Spectrometer


def diagnose(
    model: Path,
    /,
    *specimens: Path,
    out: Path | None = None,
    json: flags.Json = False,
    pixel_size: flags.PixelSize = None,
    channels: flags.Channels = None,
    laser: flags.Laser = None,
    calibration: flags.Calibration = None,
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    overwrite: flags.Overwrite = False,
) -> int:
    """Say whether each specimen is tumour.

    Args:
        model: A model file.
        specimens: A file or a folder for each specimen.
        out: Write each specimen's report, fields and maps in a folder under this one.
    """
    from unstained.diagnosis import PHANTOM_NOTICE
    from unstained.model.workers import Workers
    from unstained.specimen import Spectrometer

    if not specimens:
        raise InputError("Name at least one specimen after the model.")
    workers, folders = Workers(jobs, cluster), folder_names(specimens)
    # A cluster's workers are in other folders, so they need whole paths.
    home = Path.cwd() if cluster else Path()
    spectrometer = Spectrometer(laser, calibration and home / calibration)
    threads = workers.threads_each(len(specimens))
    loaded = open_model(model, channels, threads)
    source = (home / model, channels, threads, model.stat().st_mtime_ns)
    journal = None
    if out is not None:
        from unstained.cli.journal import Journal

        corrected_by = calibration and calibration.stat().st_mtime_ns
        journal = Journal.of(
            home / out, model, Path.cwd(), specimens, pixel_size, channels, laser, calibration, corrected_by
        )
        journal.claim(folders, overwrite=overwrite)
    batch = _Batch(source, home, journal, pixel_size, spectrometer, json)
    if loaded.phantom:
        warn(PHANTOM_NOTICE)
    told = _Told(len(specimens))
    numbered = list(zip(range(len(specimens)), specimens, folders, strict=True))
    for answer in workers.map(batch, numbered, lambda job: batch(job, loaded, told.tell)):
        told.tell(answer)
        if out is not None and not answer.error:
            warn(f"Report: {out / folders[answer.number] / 'report.html'}")
    if journal is not None:
        journal.close()
    return DONE if not told.failures else BAD_INPUT if len(specimens) == 1 else SOME_FAILED


class _Answer(NamedTuple):
    number: int
    text: str
    error: str = ""


@dataclass
class _Told:
    specimens: int
    answers: int = 0
    failures: int = 0

    def tell(self, answer: _Answer) -> None:
        """Each answer is told once and in order, and where possible before its report is drawn."""
        if answer.number != self.answers:
            return
        self.answers += 1
        if answer.error:
            self.failures += 1
            warn(f"Error: {answer.error}")
        if answer.text and (self.specimens > 1 or not answer.error):
            print(answer.text, flush=True)


@dataclass(frozen=True)
class _Batch:
    """Diagnoses one specimen of a batch, in any process."""

    model: tuple[Path, str | None, int, int]
    home: Path
    journal: "Journal | None"
    pixel_size_um: float | None
    spectrometer: "Spectrometer"
    json: bool

    def __call__(
        self,
        job: tuple[int, Path, str],
        loaded: "Model | None" = None,
        tell: Callable[[_Answer], None] = lambda answer: None,
    ) -> _Answer:
        from unstained.diagnosis import failure_summary
        from unstained.model.intake import as_specimen

        (number, path, folder), model = job, loaded or _opened_once(*self.model)
        if self.journal is not None and (earlier := self.journal.earlier(folder)):
            return _Answer(number, self._text(earlier))
        try:
            specimen = as_specimen(self.home / path, self.pixel_size_um, self.spectrometer)
            specimen = model.recipe.arrange(replace(specimen, name=str(path)))
            diagnosis = model.diagnose(specimen)
        except (InputError, OSError) as error:
            line = json_module.dumps(failure_summary(str(path), error)) if self.json else ""
            return _Answer(number, line, str(error) if str(path) in str(error) else f"{path}: {error}")
        tell(answer := _Answer(number, self._text(diagnosis.summary())))
        if self.journal is not None:
            from unstained.report.results import write_diagnosis

            write_diagnosis(model, specimen, diagnosis, self.journal.begin(folder), [self.home / path])
            self.journal.finish(folder)
        return answer

    def _text(self, summary: Mapping[str, Any]) -> str:
        return json_module.dumps(summary) if self.json else _in_words(summary)


@lru_cache(maxsize=1)
def _opened_once(path: Path, channels: str | None, threads: int, changed_ns: int) -> "Model":
    return open_model(path, channels, threads)


def open_model(path: Path, channels: str | None, jobs: int | None) -> "Model":
    from unstained.model.file import load_model
    from unstained.model.registry import with_settings

    model = load_model(path, threads=jobs or 0)
    return replace(model, recipe=with_settings(model.recipe, flags.settings_from(None, channels)))


def folder_names(paths: Sequence[Path]) -> list[str]:
    """A different folder for each specimen, even where their files have the same name."""
    names: dict[str, str] = {}
    for path in paths:
        stem = path.resolve().name if path.is_dir() else re.sub(r"\.(ome|txt)$", "", path.stem)
        name, copy = stem, 1
        while name.casefold() in names:
            copy += 1
            name = f"{stem}-{copy}"
        names[name.casefold()] = name
    return list(names.values())


def _in_words(summary: Mapping[str, Any]) -> str:
    from unstained.report import wording

    lines = [f"{summary['specimen']}: {summary['finding'].upper()}", summary["reason"]]
    if summary["probabilities"] is not None:
        shares = ", ".join(
            f"{name} {wording.probability(one)}" for name, one in summary["probabilities"].items()
        )
        lines.insert(1, f"Verdict: {summary['verdict']} ({shares})")
        lines.append(f"Fields: {summary['fields_used']} used, {summary['fields_rejected']} rejected")
        if summary["tumour_fraction"] is not None:
            lines[-1] += f"; tumour fraction {wording.share(summary['tumour_fraction'])}"
    return "\n  ".join(filter(None, lines))
