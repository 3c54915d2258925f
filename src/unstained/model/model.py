"""A trained model: what `train` returns and a model file holds."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unstained.classes import Classes
from unstained.diagnosis import Diagnosis, Evidence
from unstained.model.intake import Source, as_specimen
from unstained.model.migrations import FORMAT_VERSION
from unstained.model.scoring import FieldScorer
from unstained.model.verdicts import Rules, decide, without_unfamiliar
from unstained.recipe import Recipe, Reference
from unstained.specimen import Spectrometer


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    recipe: Recipe
    scorer: FieldScorer
    rules: Rules
    labels: Mapping[str, list[str]]
    """Each class, with the cohort labels that it stands for."""
    reference: Reference
    fingerprints: NDArray[np.uint64]
    """Checksums of the training data, by which `evaluate` refuses to be tested on it."""
    validation: Mapping[str, Any]
    """The contents of the training run's `metrics.json`, less anything that names a patient."""
    format_version: int = FORMAT_VERSION
    """Of the file that it came from."""

    def __repr__(self) -> str:
        trained_on = ", trained on phantoms" if self.phantom else ""
        return (
            f"<Model {self.recipe.modality}/{self.recipe.name}: {', '.join(self.classes.names)}{trained_on}>"
        )

    @property
    def classes(self) -> Classes:
        return self.rules.classes

    @property
    def phantom(self) -> bool:
        return bool(self.validation["phantom_model"])

    def diagnose(
        self,
        specimen: Source,
        *,
        pixel_size_um: float | None = None,
        laser_nm: float | None = None,
        calibration: str | os.PathLike[str] | None = None,
    ) -> Diagnosis:
        """Diagnose a file, a folder, an `Image` or `Spectra`."""
        opened = self.recipe.arrange(
            as_specimen(specimen, pixel_size_um, Spectrometer(laser_nm, calibration))
        )
        evidence = self.scorer.evidence(self.recipe.prepare(opened))
        return make_diagnosis(opened.name, evidence, self.rules, self.recipe, phantom_model=self.phantom)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        from unstained.model.file import save_model

        save_model(self, Path(path), overwrite=overwrite)


def make_diagnosis(
    name: str, evidence: Evidence, rules: Rules, recipe: Recipe, *, phantom_model: bool
) -> Diagnosis:
    evidence, classes = without_unfamiliar(evidence, rules.novelty_limit), rules.classes
    finding, verdict, reason, probabilities, tumour_fraction = decide(evidence, rules)
    named = vote = None
    if probabilities is not None:
        named = dict(zip(classes.names, probabilities.tolist(), strict=True))
        vote = classes.names[recipe.vote(evidence.scores[evidence.used], classes)]
    return Diagnosis(
        name, finding, verdict, reason, named, tumour_fraction, vote, classes, evidence, phantom_model
    )
