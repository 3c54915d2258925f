"""Scores every patient with a scorer that never saw them."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.model.calibration import HeldOut, fit_rules
from unstained.model.fitting import Learning, Split, training_set
from unstained.model.model import make_diagnosis
from unstained.model.opening import Exclusion
from unstained.model.options import Options
from unstained.model.outcomes import Outcome, patient_numbers
from unstained.model.plan import Plan, class_numbers, require_enough
from unstained.model.preparation import Prepared, prepare_all, shared_data
from unstained.model.progress import Progress
from unstained.stats.splits import held_out_sets, patient_folds

CALIBRATION_GROUPS = 20


class Experiment:
    """One recipe on one prepared cohort."""

    def __init__(self, plan: Plan, options: Options, progress: Progress) -> None:
        self.plan, self.options, self.progress = plan, options, progress
        self.prepared, failed = prepare_all(plan.opened, plan.recipe, options, progress)
        self.exclusions = plan.exclusions + failed
        if copies := shared_data(self.prepared):
            raise InputError.listing("The cohort cannot be validated:", copies)
        empty = {one: reasons for one in self.prepared if (reasons := _why_empty(one))}
        require_enough(
            [one.entry for one in self.prepared if one not in empty],
            plan.merges,
            plan.classes,
            self.exclusions
            + [Exclusion.of(one.entry, InputError(reasons)) for one, reasons in empty.items()],
        )
        self.labels = class_numbers(self.prepared, plan.merges)
        self.patients = patient_numbers([one.entry for one in self.prepared])
        self.training = training_set(
            [one.fields for one in self.prepared], self.labels, self.patients, plan.classes
        )
        self.phantom = any(one.specimen.phantom for one in self.prepared)

    @cached_property
    def held_out_sets(self) -> list[NDArray[np.bool_]]:
        recipe, options, opened = self.plan.recipe, self.options, self.plan.opened
        # Dealing from the whole sheet gives every recipe and setting the same splits, whatever each rejects.
        sets = held_out_sets(
            patient_numbers([one.entry for one in opened]),
            class_numbers(opened, self.plan.merges),
            options.folds or recipe.folds,
            options.seed,
            options.splits or (None if options.folds else recipe.splits),
        )
        names = [{opened[row].entry.patient for row in np.flatnonzero(rows).tolist()} for rows in sets]
        return [np.array([one.entry.patient in some for one in self.prepared]) for some in names]

    @cached_property
    def splits(self) -> list[Split]:
        return self._fit(self.held_out_sets)

    def fit_final(self) -> Split:
        """The fit on all patients. It is the longest, so it starts first, with the splits beside it."""
        final, *self.splits = self._fit([np.zeros(len(self.prepared), dtype=bool), *self.held_out_sets])
        return final

    def _fit(self, sets: Sequence[NDArray[np.bool_]]) -> list[Split]:
        options, workers = self.options, self.options.workers
        learning = Learning(
            self.plan.recipe,
            [one.fields for one in self.prepared],
            self.labels,
            self.patients,
            self.plan.classes,
            options.seed,
            options.cache,
            workers.threads_each(len(sets)),
        )

        def here(number: int) -> Split:
            # The other cores are about as far through their fits as this one is.
            abreast = min(workers.cores, len(sets) - number - 0.1)
            return learning(sets[number], lambda share: show((number + share * abreast) / len(sets)))

        def show(share_done: float) -> None:
            self.progress("Training", share_done)

        splits = []
        show(0)
        for split in workers.map(partial(_fit_one, learning, sets), range(len(sets)), here):
            splits.append(split)
            show(len(splits) / len(sets))
        return splits

    @cached_property
    def first_split(self) -> dict[int, int]:
        """For each specimen that was ever held out, the split that did so first."""
        first = {
            index: number
            for number, split in reversed(list(enumerate(self.splits)))
            for index in split.evidence
        }
        return dict(sorted(first.items()))

    @cached_property
    def held_out(self) -> list[HeldOut]:
        return [
            HeldOut(self.splits[number].evidence[index], int(self.labels[index]), int(self.patients[index]))
            for index, number in self.first_split.items()
        ]

    def outcomes(self) -> list[Outcome]:
        """Each held-out specimen's diagnosis, under rules that were also set without its patient."""
        indices = np.array(list(self.first_split))
        groups = patient_folds(
            self.patients[indices], self.labels[indices], CALIBRATION_GROUPS, self.options.seed
        )
        rules = {}
        for group in range(groups.max() + 1):
            self.progress("Calibrating", group / (groups.max() + 1))
            rules[group] = fit_rules(
                _rows(self.held_out, groups != group),
                self.plan.classes,
                self.options.error_level,
                scores_add_up=self.plan.recipe.scores_add_up,
            )
        outcomes = []
        for (index, fold), one, group in zip(
            self.first_split.items(), self.held_out, groups.tolist(), strict=True
        ):
            entry = self.prepared[index].entry
            diagnosis = make_diagnosis(
                entry.specimen, one.evidence, rules[group], self.plan.recipe, phantom_model=self.phantom
            )
            outcomes.append(
                Outcome(entry, one.label, fold, diagnosis, np.full(len(one.evidence.tissue), one.label))
            )
        return outcomes


def _fit_one(learning: Learning, sets: Sequence[NDArray[np.bool_]], number: int) -> Split:
    return learning(sets[number])


def _rows(held_out: Sequence[HeldOut], keep: NDArray[np.bool_]) -> list[HeldOut]:
    return [one for one, kept in zip(held_out, keep.tolist(), strict=True) if kept]


def _why_empty(prepared: Prepared) -> str:
    if prepared.fields.usable_fields:
        return ""
    reasons = dict.fromkeys(reason for batch in prepared.fields.outlines for reason in batch.rejected)
    return f"no usable field ({'; '.join(list(reasons)[:3])})"
