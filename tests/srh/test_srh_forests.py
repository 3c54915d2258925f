import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unstained.classes import Classes
from unstained.errors import InputError
from unstained.fields import TrainingSet
from unstained.recipe import FitContext
from unstained.runtime import Scorer
from unstained.srh.features import columns, columns_of
from unstained.srh.recipes import DefaultRecipe, PaperRecipe

GRADED = Classes(("normal", "low", "high"), ("normal",))
CONTEXT = FitContext(seed=0)


def fields(classes, labels, separation=6.0):
    """Noise, with the classes set apart in nuclear density alone."""
    values = np.random.default_rng(0).normal(size=(len(labels), len(columns()))).astype(np.float32)
    for column in (("paper", "nuclei"), ("cells", "nuclear density")):
        values[:, columns().index(column)] += separation * labels
    patients = np.arange(len(labels))
    return TrainingSet(list(values), labels, patients, patients, classes)


@pytest.mark.parametrize("recipe", [DefaultRecipe(trees=20), PaperRecipe(trees=30)])
@pytest.mark.parametrize("normal", [(), ("a",), ("b", "d")])
def test_the_graph_scores_any_set_of_classes_as_the_forests_do(recipe, normal):
    classes = Classes(tuple("abcd"), normal)
    training = fields(classes, np.arange(120) % 4)
    fit = recipe.fit(training, CONTEXT)
    scores = Scorer(fit.graph)(training.matrix()).scores
    np.testing.assert_allclose(scores[fit.checked], fit.expected, atol=1e-5)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    assert np.mean(scores.argmax(axis=1) == training.labels) > 0.95


@pytest.mark.parametrize("recipe", [DefaultRecipe(trees=40), PaperRecipe(trees=40)])
def test_scores_do_not_follow_the_cohorts_mix(recipe):
    training = fields(Classes(("normal", "tumour"), ("normal",)), (np.arange(400) % 4 > 0) * 1, separation=0)
    fresh = np.random.default_rng(1).normal(size=(300, len(columns()))).astype(np.float32)
    assert Scorer(recipe.fit(training, CONTEXT).graph)(fresh).scores[:, 1].mean() == pytest.approx(
        0.5, abs=0.15
    )


def test_a_field_scores_higher_for_every_part_of_it_that_is_tumour():
    training = fields(Classes(("normal", "tumour"), ("normal",)), np.arange(400) % 2, separation=20)
    scorer = Scorer(DefaultRecipe(trees=40).fit(training, CONTEXT).graph)
    partly = (fields(training.classes, np.full(100, share), 20).matrix() for share in (0, 0.1, 0.2, 0.3))
    odds = np.array(
        [np.log(scores[:, 1] / scores[:, 0]) for scores in (scorer(one).scores for one in partly)]
    )
    assert np.diff(odds, axis=0).min() > 0.1


def test_the_paper_recipe_reads_two_counts_and_eleven_shapes_and_the_default_no_orientation():
    assert len(columns_of(*PaperRecipe().groups)) == 13
    assert not [
        name for group, name in columns() if group in DefaultRecipe().groups and "orientation" in name
    ]


def test_the_report_names_the_feature_that_matters_and_the_papers_protocol():
    recipe, training = PaperRecipe(trees=30), fields(GRADED, np.arange(60) % 3)
    first, second, _, protocol = recipe.explain(training, recipe.fit(training, CONTEXT), [])
    assert first.categories[0] == second.categories[0] == "nuclei"
    assert "optimistic" in protocol.title
    assert [row[2] for row in protocol.rows] == [60, 40]


def test_split_grades_do_not_let_normal_win_the_vote():
    scores = np.array([[0.8, 0.05, 0.15]] * 4 + [[0.1, 0.8, 0.1]] * 3 + [[0.1, 0.1, 0.8]] * 3)
    assert GRADED.names[PaperRecipe().vote(scores, GRADED)] == "high"


@given(st.integers(0, 20), st.integers(1, 20))
def test_the_first_vote_is_a_majority_of_fields_however_sure_each_is(normal, tumour):
    scores = np.array([[1, 0, 0]] * normal + [[0.49, 0.3, 0.21]] * tumour)
    assert PaperRecipe().vote(scores, GRADED) == (tumour >= normal)


def test_a_setting_out_of_range_is_refused():
    with pytest.raises(InputError, match="nucleus_um must be from 3 to 20"):
        DefaultRecipe(nucleus_um=0)
