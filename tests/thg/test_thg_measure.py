from dataclasses import replace

import numpy as np
import pytest

from unstained.formats.images import read_image
from unstained.formats.tiff_writer import write_tiff
from unstained.imaging.quality_spectrum import tail_statistics
from unstained.recipe import Sample
from unstained.specimen import Image, Specimen
from unstained.thg.measure import measure
from unstained.thg.phantom import Patient, Tissue, frame, scan
from unstained.thg.phantom_layouts import solid
from unstained.thg.recipes import DefaultRecipe


def measured(samples, **settings):
    found = measure(samples, DefaultRecipe(**settings), None)
    tables = {
        name: [dict(zip(table.columns, row, strict=True)) for row in table.rows]
        for name, table in found.tables.items()
    }
    return tables["quality"], {row["condition"]: row for row in tables["thresholds"]}, found.panels


def sample(image, label=None):
    return Sample(Specimen("case", (image,)), label and "patient", label)


@pytest.fixture(scope="module")
def stack():
    rng = np.random.default_rng(0)
    patient = replace(Patient.draw(rng), fade_um=16, pickup_photons=0.2)
    return scan(solid(Tissue.NORMAL), rng, (512, 512), (10, 30, 130, 150), patient)


def test_each_slice_has_a_row_with_its_depth_statistics_and_reason(stack):
    rows, _, _ = measured([sample(stack)])
    assert [row["depth_um"] for row in rows] == [10, 30, 130, 150]
    assert [row["rejected"] for row in rows] == ["", "", *["signal too weak below 30 um"] * 2]
    assert [row["kurtosis_excludes"] for row in rows] == ["no", "no", "yes", "yes"]
    assert rows[1]["kurtosis"] == tail_statistics(stack.read(1)[0]).kurtosis


def test_exclusions_are_counted_by_label_for_the_papers_pair_and_the_users_own(stack):
    clean = frame(Tissue.TUMOUR, np.random.default_rng(1))
    _, conditions, _ = measured([sample(stack, "normal"), sample(clean, "tumour")], max_kurtosis=1.0)
    paper = conditions["4 (the paper's choice)"]
    assert (paper["top_percent"], paper["max_kurtosis"], paper["excluded_percent"]) == (20, 10, 40)
    assert (paper["excluded_normal"], paper["excluded_tumour"]) == (2, 0)
    assert [conditions[name]["excluded"] for name in ("1 (keep all)", "default gate", "as set")] == [0, 2, 5]


def test_the_montage_carries_the_kurtosis_curve_rising_with_depth(stack):
    montage = measured([sample(stack)])[2][0]
    rows, columns = np.nonzero((montage.rgb == (255, 225, 0)).all(axis=2))
    assert rows[columns < 200].min() > rows[columns > 800].max() + 50


def test_a_real_stack_needs_no_pixel_size(data):
    image = read_image(data / "images/quality/fading-stack.tif")
    rows, _, _ = measured([sample(Image(image.source))])
    assert rows[-1]["rejected"].startswith("signal too weak after slice 2")


@pytest.mark.parametrize(
    "pixels", [np.zeros((2, 1, 64, 64)), np.full((2, 1, 64, 64), np.nan), np.ones((1, 700))]
)
def test_junk_is_tabulated_as_rejected(pixels):
    rows, _, _ = measured([sample(Image(pixels))])
    assert rows
    assert all(row["rejected"] for row in rows)


def test_an_input_of_the_wrong_kind_costs_only_itself(run, tmp_path):
    write_tiff(good := tmp_path / "good.tif", frame(Tissue.NORMAL, np.random.default_rng(0)))
    write_tiff(two := tmp_path / "two.tif", Image(np.random.default_rng(0).random((2, 64, 64), np.float32)))
    np.savetxt(spectrum := tmp_path / "spectrum.txt", np.c_[np.arange(500, 900), np.arange(400) % 7])
    status, _, errors = run("measure", good, two, spectrum, "--modality", "thg", "--out", tmp_path / "out")
    assert (status, f"Skipped {two}" in errors, f"Skipped {spectrum}" in errors) == (1, True, True)
    assert "good.tif" in (tmp_path / "out" / "quality.csv").read_text()
