"""Trains a model on a cohort, and validates it by patient."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from unstained.formats.tables import plain
from unstained.model.assessment import assess, versions
from unstained.model.calibration import fit_rules
from unstained.model.comparison import compare_settings, spread_on_test, spread_over_splits
from unstained.model.cross_validation import Experiment
from unstained.model.evaluation import prepare_new_cohort
from unstained.model.labels import Merges
from unstained.model.model import Model
from unstained.model.options import Options
from unstained.model.outcomes import Study
from unstained.model.plan import Plan, make_plan
from unstained.model.progress import Progress, quiet
from unstained.model.registry import make_recipe, with_settings
from unstained.model.shortcuts import check_shortcuts
from unstained.model.verdicts import Rules
from unstained.model.workers import held_to
from unstained.panels import Panel


def train(
    cohort: str | os.PathLike[str],
    modality: str,
    *,
    recipe: str = "default",
    settings: Mapping[str, Any] | None = None,
    channels: Sequence[str | int] | None = None,
    classes: Merges | None = None,
    normal: Sequence[str] | None = None,
    **options: Any,
) -> Model:
    """Train and validate on a cohort sheet. The figures are in the model's `validation`.

    `settings` are the recipe's. `options` are `pixel_size_um`, `laser_nm`, `calibration`, `seed`, `folds`,
    `splits`, `error_level`, `jobs`, `cluster` and `cache`. Skipped files are reported as warnings.
    """
    chosen = Options(classes=classes, normal=[normal] if isinstance(normal, str) else normal, **options)
    settings = dict(settings or {}) | ({} if channels is None else {"channels": channels})
    study = run_study(make_plan(Path(cohort), make_recipe(modality, recipe, settings), chosen), chosen)
    for exclusion in study.exclusions:
        warnings.warn(f"Skipped row {exclusion.row}: {exclusion.reason}", stacklevel=2)
    return study.model


def run_study(
    plan: Plan,
    options: Options,
    progress: Progress = quiet,
    *,
    test: Path | None = None,
    compare: Sequence[Mapping[str, Any]] = (),
) -> Study:
    """`test` is a cohort on which to try every split's scorer; `compare` lists other settings to validate."""
    recipe, classes = plan.recipe, plan.classes
    rivals = [with_settings(recipe, settings) for settings in compare]
    with held_to(options.workers.cores):
        experiment = Experiment(plan, options, progress)
        fingerprints = np.unique(np.concatenate([one.fields.fingerprints for one in experiment.prepared]))
        exclusions = list(experiment.exclusions)
        if test is not None:
            tested, skipped, _ = prepare_new_cohort(
                test, recipe, plan.merges, fingerprints, options, progress
            )
            exclusions += skipped
        final = experiment.fit_final()
        outcomes = experiment.outcomes()
        rules = fit_rules(
            experiment.held_out, classes, options.error_level, scores_add_up=recipe.scores_add_up
        )
        progress("Measuring", 0)
        metrics = {
            "modality": recipe.modality,
            "recipe": recipe.name,
            "settings": asdict(recipe),
            "classes": classes.names,
            "normal": classes.normal,
            "phantom_model": experiment.phantom,
            "phantom_cohort": experiment.phantom,
            "keeps_training_fields": final.fit.keeps_training_fields,
            "seed": options.seed,
            "versions": versions(),
            "chance": _chance(rules),
            "shortcuts": check_shortcuts(
                experiment.prepared, experiment.labels, experiment.patients, classes
            ),
            "skipped": {
                "files": len(exclusions),
                "specimens": plan.specimens_listed - len(experiment.prepared),
                "never_held_out": len(experiment.prepared) - len(outcomes),
            },
            **assess(outcomes, classes, options.error_level),
            "splits": spread_over_splits(experiment),
        }
        panels: list[Panel] = []
        if test is not None:
            metrics["test"], panels = spread_on_test(experiment, tested)
        if rivals:
            metrics["comparison"], table = compare_settings(experiment, rivals)
            panels.append(table)
        panels += recipe.explain(experiment.training, final.fit, [split.fit for split in experiment.splits])
    labels = {name: list(merged) for name, merged in plan.merges.items()}
    model = Model(
        recipe,
        final.scorer,
        rules,
        labels,
        recipe.reference(experiment.training),
        fingerprints,
        plain(metrics),
    )
    return Study(model, outcomes, exclusions, dict(model.validation), panels)


def _chance(rules: Rules) -> dict[str, dict[str, Any]]:
    whole = rules.by_size[-1]
    asked = {"detection": whole.finding, "kind": whole.tumour_kind}
    return {name: {"p": one.p_chance, "beaten": one.beats_chance} for name, one in asked.items() if one}
