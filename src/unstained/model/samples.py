"""Opens the inputs of `measure`: cohort sheets, files and folders."""

from collections.abc import Sequence
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.cohort import is_cohort, read_cohort
from unstained.model.intake import as_specimen
from unstained.model.opening import open_entries
from unstained.model.options import Options
from unstained.model.plan import describe
from unstained.recipe import Recipe, Sample
from unstained.specimen import AS_FILED, Spectrometer


def open_samples(
    inputs: Sequence[Path], recipe: Recipe, pixel_size_um: float | None, spectrometer: Spectrometer = AS_FILED
) -> tuple[list[Sample], list[str]]:
    """The samples, and a line for each input that had to be skipped."""
    samples, problems = [], []
    for path in inputs:
        if is_cohort(path):
            cohort = read_cohort(path)
            if cohort.problems:
                raise InputError.listing(f"{path} cannot be used:", cohort.problems)
            opened, exclusions = open_entries(
                cohort.entries, recipe, Options(pixel_size_um=pixel_size_um, **vars(spectrometer))
            )
            samples += [Sample(one.specimen, one.entry.patient, one.entry.label) for one in opened]
            problems += describe(exclusions)
            continue
        try:
            samples.append(Sample(recipe.arrange(as_specimen(path, pixel_size_um, spectrometer))))
        except (InputError, OSError) as error:
            problems.append(str(error))
    readable = []
    for sample in samples:
        try:
            recipe.check_readable(sample.specimen)
            readable.append(sample)
        except InputError as error:
            name = sample.specimen.name
            problems.append(str(error) if name in str(error) else f"{name}: {error}")
    if not readable:
        raise InputError.listing("There is nothing to measure.", problems)
    return readable, problems
