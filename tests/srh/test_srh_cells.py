from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from benchmarks.srh_nuclei import PHANTOM_COUNTS, count_cells, matches, phantom_field
from unstained import Image
from unstained.imaging.tiling import Tiling
from unstained.srh.cells import survey
from unstained.srh.phantom import simulate
from unstained.srh.phantom_tissue import TISSUES


def green_and_blue(path):
    return cv2.imread(str(path))[..., [1, 0]].transpose(2, 0, 1)


def raw_pair(data, name):
    return np.stack([tifffile.imread(data / f"images/srs-raw/{name}_ch{number}.tif") for number in (2, 3)])


@pytest.mark.parametrize(("label", "nuclei", "macrophages"), PHANTOM_COUNTS)
def test_counts_match_the_phantom(label, nuclei, macrophages):
    phantom = phantom_field(label, nuclei, macrophages, seed=100)
    assert (phantom.nuclei.max(), phantom.macrophages.max()) == (nuclei, macrophages)
    found = count_cells(phantom.image)
    assert found[0] == pytest.approx(nuclei, rel=0.1, abs=2)
    assert found[1] == pytest.approx(macrophages, rel=0.15, abs=1)


def test_a_cell_across_two_fields_is_counted_once():
    image = phantom_field("high-grade", 400, 10, seed=1).image
    assert count_cells(image, field_um=100)[0] == pytest.approx(400, rel=0.03)


def test_gaps_between_dense_axons_are_not_nuclei():
    white_matter = replace(TISSUES["normal"], nuclei=12, axons=1000)
    image = simulate(white_matter, np.random.default_rng(0), (800, 800)).image
    assert count_cells(image) == (pytest.approx(12, abs=2), 0)


def test_glass_is_not_tissue_even_above_a_detector_offset():
    pixels = simulate("low-grade", np.random.default_rng(0), (800, 800), glass=0.5).image.read()
    for offset in (0, 600):
        (field,) = survey(Image(pixels + offset, 0.5), [0, 1], 400, 8)
        assert field.tissue_um2 / field.area_um2 == pytest.approx(0.5, abs=0.1)


def test_outlines_agree_with_those_drawn_on_real_brain(data):
    folder = data / "images" / "srh-brain"
    truth = cv2.imread(str(folder / "outlined_labels.png"), cv2.IMREAD_UNCHANGED)
    (field,) = survey(Image(green_and_blue(folder / "outlined.png"), 0.55), [0, 1], 400, 8)
    found = field.cells.nuclei.outlines.zoomed(0.5 / 0.55).paint(truth.shape)[0]
    hits, both = matches(truth, found)
    assert 2 * hits / both > 0.75


def test_one_channels_gain_does_not_move_the_count(data):
    patch = green_and_blue(data / "images" / "srh-brain" / "patch2.png")
    for pixels, pixel_um in ((patch * 8.0, 0.55), (raw_pair(data, "hela/fov01"), 0.345)):
        expected = count_cells(Image(pixels, pixel_um))[0]
        assert expected > 40
        for gains in ((1.3, 1), (0.7, 1), (1, 1.3), (1, 0.7)):
            changed = np.rint(pixels * np.array(gains)[:, None, None]).astype(np.uint16)
            assert count_cells(Image(changed, pixel_um))[0] == pytest.approx(expected, rel=0.05)


def test_a_large_detector_offset_does_not_hide_the_nuclei():
    pixels = phantom_field("high-grade", 400, 0, seed=3).image.read()
    assert count_cells(Image(pixels + 20_000, 0.4))[0] == pytest.approx(400, rel=0.1)


@pytest.mark.parametrize("pixel_um", [0.31, 0.43, 0.77])
def test_a_point_keeps_its_place_in_the_image_through_resampling(pixel_um):
    pixels = simulate("low-grade", np.random.default_rng(0), (403, 611), pixel_um).image.read()
    image = Image(pixels, pixel_um)
    tiles = Tiling(0.5, 100, 60, 1.5, margin_px=28).cut(image)
    for tile, field in zip(tiles, survey(image, [0, 1], 100, 8), strict=True):
        # The outer corners of the resampled pixels are those of the region that was read.
        corners = np.array([(0, 0), field.cells.lipid.shape]) - 0.5
        first = np.subtract(tile.place[2:4], [span.start for span in tile.inner])
        expected = np.array([first, first + tile.region.shape[1:]]) - 0.5
        np.testing.assert_allclose(field.in_image(corners), expected, atol=0.01)
