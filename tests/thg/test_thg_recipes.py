import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from unstained.classes import Classes
from unstained.errors import InputError
from unstained.fields import TrainingSet
from unstained.imaging.sliding_map import sliding_maps
from unstained.model.scoring import FieldScorer
from unstained.recipe import FitContext
from unstained.runtime import Scorer
from unstained.specimen import Image, Specimen
from unstained.stats.novelty import fit_familiarity
from unstained.thg import phantom
from unstained.thg.phantom import Tissue
from unstained.thg.phantom_layouts import edge, on_glass, solid
from unstained.thg.recipes import DefaultRecipe, PaperRecipe, percentile_normalised

CLASSES = Classes(("normal", "tumour"), ("normal",))
RECIPE = DefaultRecipe(field_um=192, steps=20)


def specimen(*images):
    return Specimen("specimen", images)


def reasons(recipe, image):
    return [reason for batch in recipe.prepare(specimen(image)) for reason in batch.rejected]


@pytest.fixture(scope="module")
def pixels():
    return phantom.frame(Tissue.NORMAL, np.random.default_rng(0), (256, 256)).read()[0]


@pytest.fixture(scope="module")
def scorer():
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    frames = (phantom.frame(Tissue(1 + label), rng, (384, 384)) for label in labels)
    values = [next(RECIPE.prepare(specimen(frame))).values[0] for frame in frames]
    training = TrainingSet(values, labels, np.arange(24), np.arange(24), CLASSES)
    graph = Scorer(RECIPE.fit(training, FitContext(seed=0)).graph, 1)
    return FieldScorer(graph, fit_familiarity(graph(np.stack(values)).embedding), 2)


def tumour_map(recipe, scorer, image):
    evidence = scorer.evidence(recipe.prepare(specimen(image)))
    (found,) = sliding_maps(evidence, CLASSES, recipe.window_cells)
    return found.probability


def test_a_mosaic_cut_into_fields_maps_as_it_does_whole(scorer):
    rng = np.random.default_rng(1)
    mosaic = Image(phantom.scan(edge(rng), rng, (768, 768)).read(), 0.5)
    cut, whole = (tumour_map(replace(RECIPE, field_um=size), scorer, mosaic) for size in (192, 384))
    assert np.ptp(whole) > 0.5
    # The floor on contrast is each field's own, which moves the map by up to 0.03, depending on the model.
    assert np.abs(cut - whole).mean() < 0.05
    for axis in (0, 1):
        assert np.abs(np.diff(cut - whole, axis=axis)).max() < 0.05


def test_glass_beside_the_tissue_is_not_assessed(scorer):
    rng = np.random.default_rng(2)
    found = tumour_map(RECIPE, scorer, phantom.scan(on_glass(solid(Tissue.TUMOUR), rng), rng, (768, 768)))
    assert np.isnan(found[[0, 0, -1, -1], [0, -1, 0, -1]]).all()
    assert (found[8:16, 8:16] > 0.5).all()


@pytest.mark.parametrize("tissue", [Tissue.SMALL_CELL, Tissue.NECROSIS, Tissue.BLOOD])
def test_unseen_tissue_is_far_more_novel_than_a_new_patients_brain(scorer, tissue):
    rng = np.random.default_rng(3)
    frames = [phantom.frame(one, rng, (384, 384)) for one in (tissue, Tissue.NORMAL, Tissue.TUMOUR)]
    unseen, *familiar = scorer.evidence(RECIPE.prepare(specimen(*frames))).novelty
    assert unseen > 1.3 * max(familiar)


def test_percentiles_1_and_99_span_eight_bits():
    levels = percentile_normalised(np.arange(10_001, dtype=np.float32).reshape(1, 1, -1))[0, 0]
    assert levels[[0, 100, 2550, 9900, 10_000]].tolist() == [0, 0, 64, 255, 255]


def test_a_mostly_black_image_keeps_what_it_shows():
    dark = np.zeros((1, 100, 100), dtype=np.float32)
    assert not percentile_normalised(dark).any()
    dark[0, 5, 5] = 7
    assert percentile_normalised(dark).sum() == 255


def test_the_paper_recipe_resizes_to_half_a_micron(pixels):
    (batch,) = PaperRecipe(gate="snr").prepare(specimen(Image(pixels, 0.25)))
    assert (batch.values.shape, batch.values.dtype) == ((1, 1, 128, 128), np.uint8)


def test_each_gate_catches_its_own_fault_and_its_thresholds_can_be_set(pixels):
    striped = Image(pixels + 0.4 * pixels.std() * np.sin(0.9 * np.pi * np.arange(256)), 0.5)
    faded = Image(pixels + np.random.default_rng(0).normal(0, 3 * pixels.std(), pixels.shape), 0.5)

    def rejects(**settings):
        return [bool(reasons(DefaultRecipe(**settings), image)[0]) for image in (striped, faded)]

    assert rejects() == [False, True]
    assert rejects(gate="kurtosis") == [True, False]
    assert rejects(gate="both") == [True, True]
    assert rejects(gate="none") == [False, False]
    assert (
        rejects(gate="kurtosis", max_kurtosis=1000) == rejects(gate="kurtosis", top_share=0.05) == [False] * 2
    )


@pytest.mark.parametrize("recipe", [DefaultRecipe(), PaperRecipe()])
def test_a_pixel_size_four_times_too_large_is_not_scored(recipe, pixels):
    assert "too coarse" in reasons(recipe, Image(pixels, 2.0))[0]


def test_the_channel_is_the_one_asked_for_or_named_thg_or_alone_in_holding_data(pixels):
    both = np.stack([pixels, pixels.T])
    assert DefaultRecipe().channel_indices(Image(both, channel_names=["SHG", "THG"])) == [1]
    assert DefaultRecipe(channels=("shg",)).channel_indices(Image(both, channel_names=["SHG", "THG"])) == [0]
    assert DefaultRecipe().channel_indices(Image(np.stack([0 * pixels, pixels, 0 * pixels]))) == [1]
    with pytest.raises(InputError, match="--channels"):
        DefaultRecipe().channel_indices(Image(both))
    with pytest.raises(InputError, match="no channel '1'"):
        DefaultRecipe(channels=("1",)).adapted_to([specimen(Image(pixels, 0.5))])


@pytest.mark.parametrize(
    ("source_um", "pixel_um", "field_um"), [(0.62, 0.62, 158.7), (0.2, 0.5, 128), (2, 2, 384)]
)
def test_pixel_and_field_size_follow_the_cohort(pixels, source_um, pixel_um, field_um):
    adapted = DefaultRecipe().adapted_to([specimen(Image(pixels, source_um))])
    assert (adapted.pixel_size_um, adapted.field_um) == (pixel_um, field_um)


@pytest.mark.parametrize("setting", ["steps", "field_um", "window_um", "pixel_size_um", "top_share"])
def test_a_setting_out_of_range_is_refused_by_name(setting):
    with pytest.raises(InputError, match=setting):
        DefaultRecipe(**{setting: 0})


def test_without_pytorch_the_recipes_load_and_training_names_the_extra():
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from unstained.thg.recipes import RECIPES\n"
        "RECIPES['default']().check_trainable()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "InputError" in result.stderr
    assert "unstained[networks]" in result.stderr
