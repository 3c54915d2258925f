"""The SRH recipes: the paper's (Hollon et al. 2018), better forests, and a network."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from unstained.classes import Classes
from unstained.diagnosis import Diagnosis, TumourMap
from unstained.fields import PLACE, Fields, TrainingSet
from unstained.imaging import quality
from unstained.imaging.channels import planes_as_channels
from unstained.imaging.quality_context import in_context
from unstained.imaging.traits import image_traits
from unstained.network.lean_recipe import LeanRecipe
from unstained.panels import Panel
from unstained.recipe import Demo, Fit, FitContext, Recipe, Reference
from unstained.specimen import Image, Specimen
from unstained.srh import explanations
from unstained.srh.contrast import lipid_and_protein
from unstained.srh.field_map import field_maps
from unstained.srh.render import render
from unstained.stats.splits import balanced_weights

if TYPE_CHECKING:
    from unstained.srh.cells import FieldOfView

_BATCH_FIELDS = 256


@dataclass(frozen=True)
class SrhRecipe(Recipe):
    """What all three share."""

    modality: ClassVar[str] = "srh"

    channels: tuple[str, ...] = ()
    """Lipid, then protein. By default those so named, or else the only two."""

    def arranged(self, image: Image) -> Image:
        return planes_as_channels(image)

    def channel_indices(self, image: Image) -> list[int]:
        return lipid_and_protein(image, self.channels)

    def shortcuts(self, specimen: Specimen) -> Mapping[str, Sequence[float] | None]:
        return image_traits([(image, self.channel_indices(image)) for image in specimen.images])

    def backdrop(self, image: Image) -> Image:
        return render(image, self, "he")

    def explain_specimen(self, specimen: Specimen, diagnosis: Diagnosis, reference: Reference) -> list[Panel]:
        return explanations.share_of_votes(diagnosis)


@dataclass(frozen=True)
class ForestRecipe(SrhRecipe):
    """Cells are found and measured in each field, and forests judge the measurements."""

    field_um: float = 200.0
    nucleus_um: float = 8.0
    """The diameter of a typical nucleus."""
    trees: int = 200

    def __post_init__(self) -> None:
        self.require_within("field_um", 60, 2000)
        self.require_within("nucleus_um", 3, 20)
        self.require_within("trees", 10, 5000)

    @property
    @abstractmethod
    def groups(self) -> tuple[str, ...]:
        """The groups of features that the forests read."""

    @abstractmethod
    def learn(
        self,
        context: FitContext,
        features: NDArray[np.float32],
        answers: NDArray[np.intp],
        patients: NDArray[np.intp],
    ) -> tuple[Any, NDArray[np.float64]]:
        """One forest: see `forests.Learner`."""

    def prepare(self, specimen: Specimen) -> Iterator[Fields]:
        from unstained.srh.cells import survey

        images = specimen.images
        fields = (
            field
            for part, image in enumerate(images)
            for field in survey(image, self.channel_indices(image), self.field_um, self.nucleus_um, part)
        )
        return in_context(_batches(fields), images)

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        from unstained.srh.features import columns_of
        from unstained.srh.forests import fit_forests

        # Whatever the forests read, junk and foreign tissue show in the texture.
        familiar = columns_of("cells", "texture")
        learn, inputs = partial(self.learn, context), columns_of(*self.groups)
        return fit_forests(training, learn, inputs, familiar, sloped=self.scores_add_up)

    def vote(self, scores: NDArray[np.float64], classes: Classes) -> int:
        """Most fields decide tumour or not (a tie is tumour), and then all of them vote on the kind."""
        tumour = np.mean(classes.tumour_probability(scores) >= 0.5) >= 0.5
        ballots = np.where(classes.is_tumour == tumour, scores, -1)
        counts = np.bincount(ballots.argmax(axis=1), minlength=len(classes))
        # The mean score, being under one vote, only breaks ties.
        return int(np.argmax(counts + ballots.mean(axis=0) / 2))

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        from unstained.srh.features import columns

        names = [name for group, name in columns() if group in self.groups]
        counts = training.matrix()[:, columns().index(("paper", "nuclei"))]
        return [*explanations.importance(names, final), explanations.nuclear_density(counts, training)]

    def tumour_maps(self, specimen: Specimen, diagnosis: Diagnosis) -> Iterable[TumourMap]:
        return (
            field_maps(specimen.images, self.channel_indices, diagnosis) if diagnosis.classes.detects else ()
        )


@dataclass(frozen=True)
class DefaultRecipe(ForestRecipe):
    name: ClassVar[str] = "default"
    scores_add_up: ClassVar[bool] = True

    finest_texture: bool = True
    """Read patterns between neighbouring pixels too, where noise and resampling also leave their mark."""

    @property
    def groups(self) -> tuple[str, ...]:
        return ("cells", "texture", "grain") if self.finest_texture else ("cells", "texture")

    def learn(
        self,
        context: FitContext,
        features: NDArray[np.float32],
        answers: NDArray[np.intp],
        patients: NDArray[np.intp],
    ) -> tuple[Any, NDArray[np.float64]]:
        from sklearn.ensemble import ExtraTreesClassifier

        counts = np.unique_counts(answers).counts
        # Random thresholds give graded scores between the classes, where a best split would draw a hard line.
        forest = ExtraTreesClassifier(
            self.trees,
            max_features=0.5,
            min_samples_leaf=max(1, len(answers) // 2000),
            # Fully grown trees ignore weights unless these decide which fields each tree is shown.
            bootstrap=True,
            max_samples=int(counts.min()) * len(counts),
            random_state=context.seed,
            n_jobs=context.threads,
        )
        forest.fit(features, answers, sample_weight=balanced_weights(patients, answers))
        return forest, np.ones(len(forest.classes_))


@dataclass(frozen=True)
class PaperRecipe(ForestRecipe):
    name: ClassVar[str] = "paper"

    field_um: float = 400.0
    trees: int = 500

    @property
    def groups(self) -> tuple[str, ...]:
        return ("paper",)

    def learn(
        self,
        context: FitContext,
        features: NDArray[np.float32],
        answers: NDArray[np.intp],
        patients: NDArray[np.intp],
    ) -> tuple[Any, NDArray[np.float64]]:
        from unstained.srh.paper_forest import best_out_of_bag

        shares = np.unique_counts(answers).counts / len(answers)
        return best_out_of_bag(features, answers, self.trees, context), shares

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        from unstained.srh.paper_forest import by_field_protocol

        return [*super().explain(training, final, splits), by_field_protocol(training, final, self.trees)]


@dataclass(frozen=True)
class NetworkRecipe(SrhRecipe, LeanRecipe):
    name: ClassVar[str] = "network"

    def assess(self, raw: NDArray[Any], image: Image, plane: int) -> tuple[str, float]:
        found = quality.assess(raw)
        return found.rejected, found.tissue


def _batches(fields: Iterator["FieldOfView"]) -> Iterator[Fields]:
    """Each field's pixels are let go as soon as it is measured."""
    from unstained.srh.features import columns, feature_row

    measured = (
        (
            one.place,
            one.rejected,
            one.tissue_um2,
            one.cells and feature_row(one.cells, one.area_um2, one.tissue_um2),
        )
        for one in fields
    )
    while batch := list(islice(measured, _BATCH_FIELDS)):
        places, rejected, tissue, rows = zip(*batch, strict=True)
        values = np.array([row for row in rows if row], np.float32).reshape(-1, len(columns()))
        yield Fields(values, np.array(list(places), PLACE), rejected, np.array(tissue))


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe, "network": NetworkRecipe}
DEMO = Demo(settings=("trees=80",))
