"""What a method must provide. Everything else (splits, calibration, verdicts, reports) is shared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unstained.classes import Classes
from unstained.diagnosis import Diagnosis, TumourMap
from unstained.errors import InputError
from unstained.fields import Fields, TrainingSet
from unstained.panels import Panel, Table
from unstained.specimen import Image, Specimen

Reference = Mapping[str, NDArray[Any]]
"""Summaries of the training cohort that a model keeps for its reports, such as class mean spectra."""


@dataclass(frozen=True)
class FitContext:
    """What a learner may need besides its data."""

    seed: int
    threads: int = 1
    checkpoint: Path | None = None
    """A file that is this fit's alone (same data, settings and seed) and outlives an interruption."""
    progress: Callable[[float], None] = lambda share_done: None


@dataclass(frozen=True, eq=False)
class Fit:
    """A learned scorer. The run stops unless the graph gives `expected` on the training rows `checked`."""

    graph: bytes
    checked: NDArray[np.intp]
    expected: NDArray[np.floating]
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Whatever `explain` wants to show, such as loss curves. It is not saved."""
    keeps_training_fields: bool = False
    """True when training data can be read back from the graph, as with kernel methods."""


@dataclass(frozen=True)
class Recipe(ABC):
    """All that is particular to one method. A subclass is a frozen dataclass whose fields are its settings.

    Settings are saved in the model and changed with `--set NAME=VALUE`, so each is a bool, int, float, str,
    None or a tuple of one of those. Image recipes have `channels: tuple[str, ...]`, which `--channels` sets.
    Learning libraries are imported inside `fit`: diagnosing must not load them.
    """

    modality: ClassVar[str]
    name: ClassVar[str]
    folds: ClassVar[int] = 5
    """Each split holds out one patient in this many."""
    splits: ClassVar[int | None] = None
    """How many Monte-Carlo splits to draw; None holds each patient out once."""
    scores_add_up: ClassVar[bool] = False
    """True if a small focus of tumour lifts its field's log odds about in proportion to its size."""

    def require_within(self, setting: str, lowest: float, highest: float) -> None:
        value = getattr(self, setting)
        if value is not None and not lowest <= value <= highest:
            raise InputError(f"The setting {setting} must be from {lowest:g} to {highest:g}, not {value:g}.")

    def check_trainable(self) -> None:  # noqa: B027
        """Raise `InputError`, before any work, if something that training needs is not installed."""

    def arranged(self, image: Image) -> Image:
        """Settle what a file leaves open, such as whether its two pages are depths or channels."""
        return image

    def arrange(self, specimen: Specimen) -> Specimen:
        """The specimen as every other method must be given it. Doing this twice changes nothing."""
        parts = (self.arranged(part) if isinstance(part, Image) else part for part in specimen.parts)
        return Specimen(specimen.name, tuple(parts))

    def channel_indices(self, image: Image) -> list[int]:
        """The channels that it reads. Raises `InputError` if the image lacks them."""
        return list(range(image.channels))

    def check_readable(self, specimen: Specimen) -> None:
        """Raise `InputError`, before any work, if this is another instrument's kind of data."""
        for image in specimen.images:
            self.channel_indices(image)

    def out_of_range(self, specimen: Specimen) -> str:
        """Why no part of a readable specimen covers what the model needs, or ""."""
        return ""

    def adapted_to(self, specimens: Sequence[Specimen]) -> Self:
        """Fill in settings that follow from the instrument, such as the axis. Labels are never seen."""
        return self

    @abstractmethod
    def prepare(self, specimen: Specimen) -> Iterator[Fields]:
        """Turn a specimen into batches of fields, learning nothing.

        Tissue that cannot be judged gives rejected fields; only unusable input raises `InputError`.
        """

    @abstractmethod
    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        """Learn a scorer whose scores assume `Classes.priors`. Any tuning inside splits patients too."""

    @abstractmethod
    def shortcuts(self, specimen: Specimen) -> Mapping[str, Sequence[float] | None]:
        """Traits that must not give the label away, such as "brightness" and "acquisition".

        Each is a short vector of fixed length, or None if this specimen does not show it.
        """

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        """Figures for the training report, from the fit on all patients and those of the splits."""
        return []

    def reference(self, training: TrainingSet) -> Reference:
        return {}

    def explain_specimen(self, specimen: Specimen, diagnosis: Diagnosis, reference: Reference) -> list[Panel]:
        """Figures for a specimen's report, beyond its tumour maps."""
        return []

    def explain_field(
        self, specimen: Specimen, field: int, diagnosis: Diagnosis, reference: Reference
    ) -> list[Panel]:
        """Figures for one field, which `field` picks from the evidence."""
        return []

    def vote(self, scores: NDArray[np.float64], classes: Classes) -> int:
        """The class that the method itself would name from these fields' scores."""
        return int(classes.choose(scores.mean(axis=0)))

    def tumour_maps(self, specimen: Specimen, diagnosis: Diagnosis) -> Iterable[TumourMap]:
        """A map of each plane, made from the evidence without scoring anything again."""
        return ()

    def backdrop(self, image: Image) -> Image:
        """The picture to draw a tumour map on: a lazy 8-bit grey or RGB image of the same size."""
        return image


@dataclass(frozen=True, eq=False)
class Sample:
    """A specimen given to `measure`. Patient and label are None unless it came from a cohort sheet."""

    specimen: Specimen
    patient: str | None = None
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Measurements:
    """What `measure` writes: each table as `<name>.csv`, and the panels as its report."""

    tables: Mapping[str, Table]
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Demo:
    """How `demo` keeps training short: patients in each class, folds, and `NAME=VALUE` settings."""

    patients: int = 20
    folds: int | None = None
    settings: tuple[str, ...] = ()
