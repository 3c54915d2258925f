"""`train` and `evaluate`."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from unstained.cli import flags
from unstained.cli.output import DONE, SOME_FAILED, progress, warn
from unstained.errors import InputError
from unstained.formats.atomic import prepare_folder, remove_drafts, write_text

if TYPE_CHECKING:
    from unstained.model.outcomes import Study

MODEL_FILE = "model.unstained"
RESULT_FILES = ("report.html", "metrics.json", "fields.csv", "specimens.csv")
WORK = ".unfinished"
HALF_WRITTEN = "writing-results"
"""Marks results that an interrupted run left incomplete, which a rerun may replace."""


def train(
    cohort: Path,
    /,
    *,
    modality: flags.Modality,
    out: Path | None = None,
    recipe: flags.RecipeName = "default",
    check: bool = False,
    classes: flags.Merges = None,
    normal: str | None = None,
    channels: flags.Channels = None,
    pixel_size: flags.PixelSize = None,
    laser: flags.Laser = None,
    calibration: flags.Calibration = None,
    settings: flags.Settings = None,
    folds: int | None = None,
    splits: int | None = None,
    test: Path | None = None,
    compare: list[str] | None = None,
    error_level: float = 0.05,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    cache: flags.Cache = None,
    overwrite: flags.Overwrite = False,
) -> int:
    """Train a model on a cohort, and validate it by patient.

    Args:
        cohort: A sheet (CSV, TSV or xlsx) with the columns patient, label and path.
        out: The folder for the model, the report and the tables.
        check: Only check the sheet and its files.
        normal: The labels that are free of tumour, as A,B. By default, normal.
        folds: Hold out one patient in this many at a time.
        splits: Draw this many Monte-Carlo splits instead of one round of folds.
        test: Another cohort, on which to try every split's scorer.
        compare: Also validate these settings, as "NAME=VALUE NAME=VALUE", on the same splits. Repeatable.
        error_level: The error to allow for each class, by patient.
    """
    from unstained.model.options import Options
    from unstained.model.plan import describe, make_plan
    from unstained.model.registry import make_recipe

    if out is None and not check:
        raise InputError("Give a folder for the results with --out.")
    method, folder = make_recipe(modality, recipe, flags.settings_from(settings, channels)), out or Path()
    options = Options(
        classes=flags.merges_from(classes),
        normal=None if normal is None else flags.names(normal),
        pixel_size_um=pixel_size,
        laser_nm=laser,
        calibration=calibration,
        seed=seed,
        folds=folds,
        splits=splits,
        error_level=error_level,
        jobs=jobs,
        cluster=cluster,
        cache=cache or folder / WORK,
    )
    if check:
        plan = make_plan(cohort, method, options)
        for line in describe(plan.exclusions):
            warn(f"Would skip {line}")
        patients = len({one.entry.patient for one in plan.opened})
        print(
            f"{cohort} can be used: {patients} patients, {len(plan.opened)} specimens, "
            f"classes {', '.join(plan.classes.names)}."
        )
        return SOME_FAILED if plan.exclusions else DONE
    with _resumable(folder, (MODEL_FILE, *RESULT_FILES), overwrite=overwrite), progress() as show:
        plan = make_plan(cohort, method, options, show)
        from unstained.model.training import run_study

        rivals = [flags.settings_from(one.split()) for one in compare or ()]
        study = run_study(plan, options, show, test=test, compare=rivals)
        show("Writing the report", 0)
        _write(study, folder)
    status = _summarise(study, folder)
    print(f"Model:  {folder / MODEL_FILE}")
    return status


def evaluate(
    model: Path,
    cohort: Path,
    /,
    *,
    out: flags.Out,
    classes: flags.Merges = None,
    pixel_size: flags.PixelSize = None,
    laser: flags.Laser = None,
    calibration: flags.Calibration = None,
    channels: flags.Channels = None,
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
    cache: flags.Cache = None,
    overwrite: flags.Overwrite = False,
) -> int:
    """Test a model, unchanged, on a new cohort.

    Args:
        model: A model file.
        cohort: A sheet of patients whom the model has never seen.
    """
    from unstained.cli.specimens import open_model
    from unstained.model import evaluation
    from unstained.model.options import Options

    options = Options(
        classes=flags.merges_from(classes),
        pixel_size_um=pixel_size,
        laser_nm=laser,
        calibration=calibration,
        jobs=jobs,
        cluster=cluster,
        cache=cache or out / WORK,
    )
    loaded = open_model(model, channels, jobs)
    with _resumable(out, RESULT_FILES, overwrite=overwrite), progress() as show:
        study = evaluation.evaluate(loaded, cohort, options, show)
        show("Writing the report", 0)
        _write(study, out)
    return _summarise(study, out)


@contextmanager
def _resumable(out: Path, results: Sequence[str], *, overwrite: bool) -> Iterator[None]:
    """Unfinished work stays only if a rerun could use it: it holds patients' data, and results get shared."""
    half_written = (out / WORK / HALF_WRITTEN).exists()
    prepare_folder(out, results, overwrite=overwrite or half_written)
    if half_written:
        remove_drafts(out)
    try:
        yield
    except InputError:
        shutil.rmtree(out / WORK, ignore_errors=True)
        raise
    for bulk in (out / WORK).glob("*/"):  # The mark goes last, or a kill now would leave these for good.
        shutil.rmtree(bulk, ignore_errors=True)
    shutil.rmtree(out / WORK, ignore_errors=True)


def _write(study: "Study", out: Path) -> None:
    from unstained.report.results import write_study

    write_text(out / WORK / HALF_WRITTEN, "")
    for stale in RESULT_FILES:  # An interruption must not leave the old report beside the new model.
        (out / stale).unlink(missing_ok=True)
    if "splits" in study.metrics:
        study.model.save(out / MODEL_FILE, overwrite=True)
    write_study(study, out)


def _summarise(study: "Study", out: Path) -> int:
    from unstained.model.plan import describe
    from unstained.report import wording

    for line in describe(study.exclusions):
        warn(f"Skipped {line}")
    print(wording.headline(study.metrics), *wording.conclusion(study.metrics), sep="\n")
    for warning in wording.warnings(study.metrics):
        print(f"! {warning}")
    print(f"Report: {out / 'report.html'}")
    return SOME_FAILED if study.exclusions else DONE
