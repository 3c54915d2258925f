import numpy as np
import pytest
import statsmodels.api as sm
from PIL import Image as Pictures

from unstained import Image
from unstained.errors import InputError
from unstained.model.intake import as_specimen
from unstained.recipe import Sample
from unstained.specimen import Specimen
from unstained.srh.comparison import MACROPHAGES, NUCLEI, PLOTTED, compare
from unstained.srh.measure import measure
from unstained.srh.phantom import CLASSES, simulate
from unstained.srh.phantom_tissue import TISSUES
from unstained.srh.recipes import DefaultRecipe, NetworkRecipe


def records(table):
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def test_cells_are_placed_and_sized_in_microns_and_outlined_where_they_lie(tmp_path):
    phantom = simulate(TISSUES["low-grade"], np.random.default_rng(0), (900, 2200), 0.35)
    tables = measure([Sample(as_specimen(phantom.image))], DefaultRecipe(), tmp_path).tables
    nuclei = [cell for cell in records(tables["cells"]) if cell["kind"] == "nucleus"]
    under = np.array([phantom.nuclei[int(cell["y_um"] / 0.35), int(cell["x_um"] / 0.35)] for cell in nuclei])
    assert np.mean(under > 0) > 0.95
    true_um2 = np.bincount(phantom.nuclei.ravel())[under[under > 0]] * 0.35**2
    assert np.median(np.array([cell["area_um2"] for cell in nuclei])[under > 0] / true_um2) == pytest.approx(
        1, abs=0.12
    )
    assert [field["x_um"] for field in records(tables["fields"])] == pytest.approx([0, 385])
    assert sum(field["nuclei"] for field in records(tables["fields"])) == len(nuclei)

    (path,) = (tmp_path / "outlines").iterdir()
    red, _, blue = np.asarray(Pictures.open(path)).astype(int).transpose(2, 0, 1)
    yellow, inside = np.argwhere(red - blue > 100), np.pad(phantom.nuclei > 0, 3)
    near = [inside[row : row + 7, column : column + 7].any() for row, column in yellow[::10]]
    assert len(near) > len(nuclei)
    assert np.mean(near) > 0.95


def test_sizes_follow_a_pixel_size_that_is_too_near_the_working_one_to_be_resampled(tmp_path):
    pixels = simulate(TISSUES["low-grade"], np.random.default_rng(0), (400, 400)).image.read()
    samples = [Sample(as_specimen(Image(pixels, pixel_um))) for pixel_um in (0.49, 0.51)]
    fine, coarse = records(measure(samples, DefaultRecipe(), tmp_path).tables["fields"])
    assert coarse["mean_area_um2"] / fine["mean_area_um2"] == pytest.approx((0.51 / 0.49) ** 2)


def test_every_image_that_cannot_be_measured_is_named_before_any_work(tmp_path):
    pixels = np.zeros((2, 300, 300), np.uint16)
    images = {"sound": Image(pixels, 0.5), "grey": Image(pixels[0], 0.5), "unscaled": Image(pixels)}
    samples = [Sample(Specimen(name, (image,))) for name, image in images.items()]
    with pytest.raises(InputError, match=r"grey: SRH needs a lipid.*\n.*unscaled: The pixel size is unknown"):
        measure(samples, DefaultRecipe(), tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_blank_image_has_a_reason_and_no_counts(tmp_path):
    blank = Sample(as_specimen(Image(np.zeros((2, 300, 300), np.uint16), 0.5)))
    tables = measure([blank], DefaultRecipe(), tmp_path).tables
    (field,) = records(tables["fields"])
    assert "blank" in field["rejected"]
    assert field["nuclei"] is None
    assert not tables["cells"].rows


def test_a_cohort_gets_the_comparison_between_classes(srh_cohort, tmp_path):
    samples = [
        Sample(as_specimen(srh_cohort.with_name(f"{n}.tif")), f"p{n}", CLASSES[n % 3]) for n in range(12)
    ]
    density = records(measure(samples, DefaultRecipe(), tmp_path).tables["anova"])[0]
    assert density["mean normal"] < density["mean low-grade"] < density["mean high-grade"]
    assert density["p by patient"] < 0.05


def test_tests_by_patient_are_not_fooled_by_many_like_fields():
    rng = np.random.default_rng(1)
    patients, levels = np.repeat(np.arange(12), 50), rng.normal(size=12) + 0.5 * (np.arange(12) % 2)
    values = levels[patients] + rng.normal(0, 1e-3, len(patients))
    measures = dict.fromkeys(PLOTTED, values) | {MACROPHAGES: values**3}
    tables, _ = compare(measures, patients, np.array(list("ab"))[patients % 2])
    row = next(row for row in records(tables["anova"]) if row["measure"] == NUCLEI)
    expected = sm.OLS(levels, sm.add_constant(np.arange(12) % 2)).fit().f_pvalue
    assert row["p by patient"] == pytest.approx(expected, rel=0.01)
    assert row["p by field"] < 0.001 < 0.05 < row["p by patient"]
    assert records(tables["correlation"])[0]["r"] == pytest.approx(
        np.corrcoef(levels, levels**3)[0, 1], abs=0.01
    )


def test_the_network_recipe_is_refused_as_it_finds_no_cells(tmp_path):
    with pytest.raises(InputError, match="finds no cells"):
        measure([], NetworkRecipe(), tmp_path)
