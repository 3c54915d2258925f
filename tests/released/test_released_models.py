import json
from pathlib import Path

import numpy as np
import pytest

import unstained

MODELS = sorted(Path(__file__).parent.glob("*/*.unstained"))


def test_this_release_has_left_its_models():
    assert unstained.__version__ in {path.parent.name for path in MODELS}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_opens_and_answers_as_it_did_then(path, run):
    then = json.loads((path.parent / "answers.json").read_text())[path.name]
    now = unstained.load_model(path).diagnose(path.parent / then["specimen"])
    assert (now.finding, now.verdict) == (then["finding"], then["verdict"])
    np.testing.assert_allclose(now.evidence.scores, then["scores"], atol=0.01, equal_nan=False)
    np.testing.assert_allclose(now.evidence.novelty, then["novelty"], rtol=0.02)
    assert "Trained on phantoms" in run("inspect", path)[1]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_saved_again_is_the_same_model(path, tmp_path):
    old = unstained.load_model(path)
    old.save(tmp_path / "again")
    new = unstained.load_model(tmp_path / "again")
    assert (new.recipe, new.rules, new.validation) == (old.recipe, old.rules, old.validation)
    assert old.format_version == (1 if path.parent.name == "0.1.0" else 2)
