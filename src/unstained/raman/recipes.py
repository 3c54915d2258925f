"""The Raman recipes. A field is one spectrum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unstained.diagnosis import Diagnosis
from unstained.errors import InputError
from unstained.fields import Fields, TrainingSet
from unstained.panels import Panel, Table
from unstained.raman import figures, preprocessing
from unstained.raman.axis import Axis, common_axis, covering, regular_axis, shortfall
from unstained.raman.biomarkers import RATIOS, Gauge
from unstained.raman.preparation import fields_of
from unstained.raman.specimen_figures import against_means, raw_spectra, specimen_panels, spectrum_of
from unstained.recipe import Demo, Fit, FitContext, Recipe, Reference
from unstained.specimen import Specimen, Spectra
from unstained.stats.metrics import Floats

SILENT_CM1 = (1850.0, 2200.0)
BINS = 256
MOST_MASKED = 0.6
FARTHEST_CM1 = 20_000.0
SVM_COSTS = (1e-9, 1e9)


@dataclass(frozen=True)
class RamanRecipe(Recipe):
    """What all Raman recipes do before they learn."""

    modality: ClassVar[str] = "raman"

    range_cm1: tuple[float, float] | None = None
    step_cm1: float | None = None
    despiking: bool = True
    smoothing_points: int = preprocessing.SMOOTHING_POINTS
    baseline_order: int = preprocessing.BASELINE_ORDER
    baseline_threshold: float = preprocessing.BASELINE_THRESHOLD
    masked_cm1: tuple[float, ...] = ()
    """Regions to ignore, such as a bad pixel or a substrate's band: the start and the end of each in turn."""

    def __post_init__(self) -> None:
        starts, ends = self.masked_cm1[::2], self.masked_cm1[1::2]
        if len(starts) != len(ends) or any(start >= end for start, end in zip(starts, ends, strict=True)):
            raise InputError("masked_cm1 takes each region's start and then its end, as 1550,1560,2320,2340.")
        if not all(abs(end) <= FARTHEST_CM1 for end in self.range_cm1 or ()):
            raise InputError(f"range_cm1 takes two Raman shifts up to {FARTHEST_CM1:g}, as 600,1800.")
        self.require_within("step_cm1", 0.05, 1000)
        self.require_within("smoothing_points", 1, 2001)
        self.require_within("baseline_order", 0, 30)
        self.require_within("baseline_threshold", 1e-12, 1000)

    @property
    def axis(self) -> Axis:
        if self.range_cm1 is None or self.step_cm1 is None:
            raise InputError(
                "This recipe has no axis yet: adapt it to a cohort, or set range_cm1 and step_cm1."
            )
        return regular_axis(self.range_cm1, self.step_cm1)

    @property
    def bins(self) -> Floats:
        """A matrix that averages neighbouring points, leaving about `BINS` values."""
        points = len(self.axis)
        size = max(1, points // BINS)
        members = np.arange(points)[:, None] // size == np.arange(points // size)
        return np.asarray(members / members.sum(axis=0))

    def adapted_to(self, specimens: Sequence[Specimen]) -> Self:
        axes = [part.shift_cm1 for one in specimens for part in one.parts if isinstance(part, Spectra)]
        if not axes:
            raise InputError("The cohort holds images, but the Raman recipes need spectra.")
        range_cm1, step_cm1 = common_axis(axes, self.range_cm1, self.step_cm1)
        if self.masked(regular_axis(range_cm1, step_cm1)).mean() > MOST_MASKED:
            raise InputError(
                f"masked_cm1 hides over {MOST_MASKED:.0%} of the range. Narrow range_cm1 instead."
            )
        return replace(self, range_cm1=range_cm1, step_cm1=step_cm1)

    def check_readable(self, specimen: Specimen) -> None:
        _ = specimen.spectra

    def out_of_range(self, specimen: Specimen) -> str:
        shortfalls = [shortfall(part.shift_cm1, self.axis) for part in specimen.spectra]
        return f"The spectrum {shortfalls[0]}." if all(shortfalls) else ""

    def masked(self, shift_cm1: Axis) -> NDArray[np.bool_]:
        lows, highs = np.reshape(self.masked_cm1, (-1, 2)).T[..., None]
        return np.asarray(((shift_cm1 >= lows) & (shift_cm1 <= highs)).any(axis=0))

    def prepare(self, specimen: Specimen) -> Iterator[Fields]:
        for part, spectra in enumerate(specimen.spectra):
            yield from fields_of(spectra, part, self)

    def shortcuts(self, specimen: Specimen) -> Mapping[str, Sequence[float] | None]:
        spectra = specimen.spectra[0]
        shift, typical = spectra.shift_cm1, np.median(spectra.intensities, axis=0)
        silent = None
        if shift[0] <= SILENT_CM1[0] and shift[-1] >= SILENT_CM1[1]:
            inside = covering(shift, np.array(SILENT_CM1))
            curve = np.polynomial.Legendre.fit(
                shift[inside], typical[inside], min(2, len(shift[inside]) - 1)
            ).coef
            silent = [curve[0], *(curve[1:] / (abs(curve[0]) + 1e-12))] if len(curve) == 3 else None
        return {
            "brightness": [float(typical.mean())],
            "silent region": silent,
            "acquisition": [float(shift[0]), float(shift[-1]), len(shift)],
        }

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        return figures.cohort_panels(self.axis, training, final.notes.get("components", (0, 1, 2)))

    def reference(self, training: TrainingSet) -> Reference:
        return {"class_means": figures.class_means(training)}

    def explain_specimen(self, specimen: Specimen, diagnosis: Diagnosis, reference: Reference) -> list[Panel]:
        gauge, means = Gauge(self.axis, self.masked_cm1), reference["class_means"]
        return specimen_panels(self.axis, gauge, specimen, self.prepare(specimen), diagnosis, means)

    def explain_field(
        self, specimen: Specimen, field: int, diagnosis: Diagnosis, reference: Reference
    ) -> list[Panel]:
        """One spectrum against the class means, and as it was measured."""
        spectrum = spectrum_of(specimen, diagnosis, field)
        batches = self.prepare(Specimen("", (spectrum,) if spectrum else ()))
        panels = [
            against_means(self.axis, "this spectrum", row, diagnosis, reference["class_means"])
            for batch in batches
            for row in batch.values
        ]
        return panels + raw_spectra(specimen, diagnosis, [field])


@dataclass(frozen=True)
class DefaultRecipe(RamanRecipe):
    name: ClassVar[str] = "default"

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        from unstained.raman.ensemble import fit_ensemble

        return fit_ensemble(training, self.bins, context.seed)


@dataclass(frozen=True)
class PaperRecipe(RamanRecipe):
    name: ClassVar[str] = "paper"

    despiking: bool = False
    components: tuple[int, ...] | None = None
    """Fixed components, counted from 1 as in the paper's `1,2,6`. By default each fit chooses its own."""
    components_searched: int = 8
    svm_cost: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.components or [1]) < 1:
            raise InputError("components are counted from 1, as 1,2,6.")
        self.require_within("components_searched", 2, 15)
        self.require_within("svm_cost", *SVM_COSTS)

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        from unstained.raman.pca_svm import fit_pca_svm

        fixed = tuple(sorted({number - 1 for number in self.components or ()})) or None
        return fit_pca_svm(
            training,
            components=fixed,
            searched=self.components_searched,
            cost=self.svm_cost,
            embed=self.bins,
            seed=context.seed,
        )

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        from unstained.raman.protocols import component_names, protocol_tables
        from unstained.raman.regions import component_regions

        fits = {f"fold {number}": fit for number, fit in enumerate(splits)} | {"saved model": final}
        chosen = Table(
            "Components chosen",
            list(fits),
            [[component_names(fit.notes["components"]) for fit in fits.values()]],
            caption="Each fit chooses within its own training patients.",
            wide=True,
        )
        tables = protocol_tables(training, self.components_searched, self.svm_cost)
        regions = component_regions(training, final.notes["components"], self.svm_cost)
        return [*tables, chosen, *regions, *super().explain(training, final, splits)]


@dataclass(frozen=True)
class MarginRecipe(RamanRecipe):
    name: ClassVar[str] = "margin"

    svm_cost: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_within("svm_cost", *SVM_COSTS)

    def adapted_to(self, specimens: Sequence[Specimen]) -> Self:
        adapted = super().adapted_to(specimens)
        adapted.bands()
        return adapted

    def bands(self) -> list[Floats]:
        """For each band of the ratios, the matrix that gives a spectrum's smoothed values across it."""
        axis, matrices = self.axis, []
        fits = Gauge(axis, self.masked_cm1).fits
        for name in (name for pair in RATIOS.values() for name in pair):
            if name not in fits:
                raise InputError(
                    f"The margin recipe needs the band at {name[-4:]} cm⁻¹, which is masked or outside these "
                    f"spectra ({axis[0]:.0f} to {axis[-1]:.0f} cm⁻¹). Use the default recipe."
                )
            matrices.append(np.zeros((len(axis), len(fits[name].centres_cm1))))
            matrices[-1][fits[name].points] = fits[name].value
        return matrices

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        from unstained.raman.margin import fit_margin

        return fit_margin(training, self.bands(), cost=self.svm_cost, embed=self.bins, seed=context.seed)

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        from unstained.raman.margin import margin_panels

        return [*margin_panels(training, final.notes), *super().explain(training, final, splits)]


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe, "margin": MarginRecipe}
DEMO = Demo()
