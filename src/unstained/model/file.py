"""The model file: a zip of JSON, ONNX and plain arrays, with a format version and checksums. No pickle."""

import hashlib
import io
import json
import math
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from unstained.classes import Classes
from unstained.errors import InputError
from unstained.formats import archive
from unstained.formats.atomic import atomic_path, refuse_to_replace
from unstained.formats.stored_file import DAMAGE
from unstained.model.model import Model
from unstained.model.registry import make_recipe
from unstained.model.scoring import FieldScorer
from unstained.model.verdicts import Choices, Rules
from unstained.runtime import Scorer
from unstained.stats.conformal import Choice
from unstained.stats.novelty import Familiarity

FORMAT = "unstained-model"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2**30
_DAMAGE = (*archive.ZIP_DAMAGE, *DAMAGE, TokenError)


def save_model(model: Model, path: Path, *, overwrite: bool) -> None:
    refuse_to_replace([path], overwrite=overwrite)
    description = {
        "modality": model.recipe.modality,
        "recipe": model.recipe.name,
        "settings": asdict(model.recipe),
        "labels": model.labels,
        "rules": asdict(model.rules),
        "validation": model.validation,
    }
    members = {
        "model.json": json.dumps(description, indent=1).encode(),
        "scorer.onnx": model.scorer.scorer.graph,
    }
    arrays = {f"familiarity/{name}": array for name, array in asdict(model.scorer.familiarity).items()}
    arrays |= {f"reference/{name}": array for name, array in model.reference.items()}
    for name, array in (arrays | {"fingerprints": model.fingerprints}).items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": checksums}
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as file:
        for name, content in {"manifest.json": json.dumps(manifest, indent=1).encode(), **members}.items():
            # ZipInfo's fixed date makes equal models equal files.
            file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_model(path: str | os.PathLike[str], *, threads: int = 0) -> Model:
    """Open a model file. With `threads` 0, scoring uses every core."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}.")
    try:
        return _assemble(_verified(dict(archive.members(Path(path), MAX_UNPACKED_BYTES))), threads)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a model file, or is damaged or incomplete "
            f"({error}). Copy it again from its source."
        ) from error


def _verified(members: dict[str, bytes]) -> dict[str, bytes]:
    manifest = json.loads(members.pop("manifest.json"))
    if manifest["format"] != FORMAT:
        raise InputError("This is not an Unstained model.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"It has the newer format version {manifest['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Unstained."
        )
    found, recorded = (
        {name: hashlib.sha256(data).hexdigest() for name, data in members.items()},
        manifest["sha256"],
    )
    if altered := sorted({name for name, _ in found.items() ^ dict(recorded).items()}):
        raise InputError(
            f"It was altered after it was saved: the checksum of {', '.join(altered)} does not match."
        )
    return members


def _assemble(members: dict[str, bytes], threads: int) -> Model:
    description = json.loads(members["model.json"])
    arrays = {
        name.removesuffix(".npy"): _array(content)
        for name, content in members.items()
        if name.endswith(".npy")
    }

    def under(folder: str) -> dict[str, Any]:
        return {name.removeprefix(folder): array for name, array in arrays.items() if name.startswith(folder)}

    recipe = make_recipe(description["modality"], description["recipe"], description["settings"])
    rules = _rules(**description["rules"])
    scorer = FieldScorer(
        _scorer(members["scorer.onnx"], threads), Familiarity(**under("familiarity/")), len(rules.classes)
    )
    return Model(
        recipe,
        scorer,
        rules,
        description["labels"],
        under("reference/"),
        arrays["fingerprints"],
        description["validation"],
    )


def _array(content: bytes) -> Any:
    """NumPy would allocate whatever shape the header declares."""
    np.lib.format.read_magic(header := io.BytesIO(content))
    shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise EOFError(f"an array of {len(content):,} bytes declares the shape {shape}")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _scorer(graph: bytes, threads: int) -> Scorer:
    try:
        return Scorer(graph, threads)
    except Exception as error:  # ONNX Runtime's errors have no other base in common.
        raise ValueError(f"its scorer cannot be loaded: {error}") from error


def _rules(classes: dict[str, list[str]], by_size: list[dict[str, Any]], **thresholds: float) -> Rules:
    def choices(min_fields: int, **questions: dict[str, Any] | None) -> Choices:
        return Choices(
            min_fields, **{name: Choice(**_tuples(one)) if one else None for name, one in questions.items()}
        )

    return Rules(Classes(**_tuples(classes)), by_size=tuple(choices(**one) for one in by_size), **thresholds)


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
