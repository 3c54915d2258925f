"""The model card: what a model is, and how far it can be trusted."""

from dataclasses import asdict
from typing import Any

from unstained.diagnosis import RESEARCH_USE
from unstained.formats.tables import plain
from unstained.model.file import FORMAT_VERSION
from unstained.model.model import Model
from unstained.report import wording


def card(model: Model) -> dict[str, Any]:
    """What `inspect --json` prints for a model."""
    return {
        "kind": "model",
        "format_version": FORMAT_VERSION,
        "notice": RESEARCH_USE,
        **{
            name: model.validation[name]
            for name in ("modality", "recipe", "classes", "normal", "phantom_model")
        },
        "settings": plain(asdict(model.recipe)),
        "keeps_training_fields": model.validation["keeps_training_fields"],
        "conclusion": [wording.headline(model.validation), *wording.conclusion(model.validation)],
        "warnings": wording.warnings(model.validation),
        "validation": model.validation,
    }


def card_rows(model: Model) -> list[tuple[str, str]]:
    metrics = model.validation
    marks = dict.fromkeys(model.classes.normal, "free of tumour, ")
    classes = [
        f"{name} ({marks.get(name, '')}{wording.counted(count['patients'], 'patient')})"
        for name, count in metrics["cohort"]["classes"].items()
    ]
    keeps = "some training fields" if metrics["keeps_training_fields"] else "no training field"
    return [
        ("Model", f"{model.recipe.modality}, recipe {model.recipe.name}"),
        ("Classes", "; ".join(classes)),
        ("Error level", f"{metrics['verdicts']['error_level']:.0%} for each class, by patient"),
        (
            "Shortcuts",
            "; ".join(f"{name}: {check['result']}" for name, check in metrics["shortcuts"].items()),
        ),
        ("Privacy", f"The file keeps {keeps}, and no patient id or path."),
        ("Settings", ", ".join(f"{name}={value}" for name, value in asdict(model.recipe).items())),
        ("Seed", str(metrics["seed"])),
        ("Trained with", ", ".join(f"{name} {version}" for name, version in metrics["versions"].items())),
    ]
