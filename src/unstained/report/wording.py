"""Figures in plain words. Reports, exports, the terminal and the model card all use these."""

from collections.abc import Mapping
from typing import Any

from unstained.diagnosis import PHANTOM_NOTICE
from unstained.model.verdicts import CHANCE, NO_NORMAL_CLASS

Metrics = Mapping[str, Any]
QUESTIONS = {"detection": "Tumour or not", "kind": "Which tumour", "end_to_end": "All classes"}
_TASKS = {"detection": "telling tumour from normal tissue", "kind": "telling the kinds of tumour apart"}


def interval(estimate: Mapping[str, float | None] | None, style: str = ".2f") -> str:
    if not estimate or estimate["value"] is None:
        return "–"
    return f"{estimate['value']:{style}} ({estimate['low']:{style}} to {estimate['high']:{style}})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(value: float) -> str:
    """A little is never rounded to none, nor nearly all to all."""
    return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"


def probability(value: float) -> str:
    """No cohort is large enough to show a certainty."""
    return share(min(max(value, 0.001), 0.999))


def verdict_sentence(verdict: str, probabilities: Mapping[str, float]) -> str:
    return f"Verdict: {verdict} (probability {probability(probabilities[verdict])})."


def headline_classes(metrics: Metrics) -> Metrics:
    """The tallies of the finding or, if the model cannot give one, of the verdict."""
    verdicts = metrics["verdicts"]
    tallies: Metrics = verdicts.get("finding", verdicts["verdict"])["classes"]
    return tallies


def beats_chance(metrics: Metrics) -> bool:
    """At the first question, on which the others depend."""
    return bool(next(iter(metrics["chance"].values()))["beaten"])


def headline(metrics: Metrics) -> str:
    question = next(iter(metrics["chance"]))
    if not beats_chance(metrics):
        return f"This model {CHANCE} at {_TASKS[question]}, so it names no class."
    groups = headline_classes(metrics).values()
    right, wrong, total = (sum(group[name] for group in groups) for name in ("right", "wrong", "specimens"))
    return (
        f"At {_TASKS[question]}, this model was right on {right:,} of {counted(total, 'specimen')}, "
        f"wrong on {wrong:,}, and gave no answer on {total - right - wrong:,}."
    )


def conclusion(metrics: Metrics) -> list[str]:
    cohort, verdicts = metrics["cohort"], metrics["verdicts"]
    source = "each scored without having been seen in training" if "splits" in metrics else "in a new cohort"
    sentences = [
        f"The figures come from {counted(cohort['patients'], 'patient')}, {source}. Ranges are 95% intervals."
    ]
    if "finding" in verdicts:
        finding = verdicts["finding"]
        tumour, normal = finding["classes"]["tumour"], finding["classes"]["no tumour"]
        sentences.append(
            f"It found tumour in {tumour['right']:,} of {counted(tumour['specimens'], 'tumour specimen')} "
            f"(sensitivity {interval(finding['sensitivity'], '.0%')}) and called "
            f"{tumour['wrong']:,} free of tumour. "
            f"It cleared {normal['right']:,} of {counted(normal['specimens'], 'normal specimen')} "
            f"(specificity {interval(finding['specificity'], '.0%')}) and called {normal['wrong']:,} tumour."
        )
    for question, chance in metrics["chance"].items():
        aucs = [interval(metrics[level].get(question, {}).get("auc")) for level in ("fields", "specimens")]
        doubt = (
            ""
            if chance["beaten"]
            else f" In training it was not shown to beat chance at this (p = {chance['p']:.2f})."
        )
        sentences.append(f"{QUESTIONS[question]}: AUC {aucs[0]} by field, and {aucs[1]} by specimen.{doubt}")
    return sentences


def warnings(metrics: Metrics) -> list[str]:
    found = [PHANTOM_NOTICE] if metrics["phantom_model"] else []
    if metrics["phantom_cohort"] and not metrics["phantom_model"]:
        found.append("This cohort holds phantoms (simulated tissue).")
    for name, check in metrics["shortcuts"].items():
        if check["result"] == "predicts the label":
            found.append(
                f"Shortcut: the {name} alone predicts the label in the training "
                f"cohort (AUC {check['auc']:.2f}, "
                f"p = {check['p']:.3f}). The model may have learned that, and not the tissue."
            )
    if not metrics["normal"]:
        found.append(NO_NORMAL_CLASS)
    verdicts = metrics["verdicts"]
    if "splits" in metrics:
        short = {
            name: group["more_patients_needed"]
            for name, group in headline_classes(metrics).items()
            if group["more_patients_needed"]
        }
        if short:
            needs = " and ".join(f"{number} more with “{name}”" for name, number in short.items())
            found.append(
                f"Too few patients to guarantee {verdicts['error_level']:.0%} error: that takes {needs}."
            )
    else:
        found.append(
            "None of these data were in training. The model keeps no patient "
            "ids, so it cannot recognise other "
            "specimens from its training patients: make sure that there are none."
        )
        primary = next((one.get("auc") for one in metrics["specimens"].values()), None)
        if primary and primary["low"] <= 0.5:
            found.append(f"On this cohort the model {CHANCE}: the AUC's interval includes 0.5.")
    if metrics["skipped"]["files"]:
        found.append(f"Left out as unreadable or unusable: {counted(metrics['skipped']['files'], 'file')}.")
    return found
