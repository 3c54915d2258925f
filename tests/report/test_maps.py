import numpy as np
import pytest
import tifffile
from PIL import Image as Pictures

from tests.mapped import mapped
from unstained.diagnosis import Finding
from unstained.formats.images import read_image
from unstained.report.maps import MapPictures, map_panels
from unstained.specimen import Specimen, Spectra

NAN = np.nan


def write_maps(specimen, diagnosis, recipe, folder):
    return MapPictures(specimen, diagnosis, recipe).write(folder)


@pytest.mark.parametrize("shape", [(301, 517), (2999, 4111), (5003, 611)])
def test_the_tiff_lines_up_with_the_source_to_the_far_corner(tmp_path, shape):
    cells = np.array([[0, 0.25, NAN], [0.5, 0.75, 1]], dtype=np.float32)
    preview, tiff = write_maps(*mapped(shape, cells), tmp_path)
    written = read_image(tiff)
    extent_um = np.multiply((written.height, written.width), written.pixel_size_um)
    assert extent_um == pytest.approx(np.multiply(shape, 0.5), abs=0.25)
    pixels = written.read()[0]
    np.testing.assert_array_equal(pixels[[0, -1]][:, [0, written.width // 2, -1]], cells)
    assert (pixels[-1] == 1).mean() == pytest.approx(1 / 3, abs=1 / written.width)
    with tifffile.TiffFile(tiff) as file:
        assert file.is_ome
        assert len(file.series[0].levels) > 1
    assert Pictures.open(preview).mode == "RGB"


def test_what_was_not_assessed_is_grey_and_hatched_and_never_blue():
    rgb = map_panels(*mapped((300, 900), [[0, NAN, 1]]))[0].rgb.astype(int)
    normal, unassessed, tumour = (rgb[20:100, left : left + 200] for left in (50, 350, 650))
    assert (normal[..., 2] > normal[..., 0] + 100).all()
    assert (tumour[..., 0] > tumour[..., 2] + 100).all()
    assert (np.ptp(unassessed, axis=2) == 0).all()
    assert np.ptp(unassessed) > 50


def test_a_non_diagnostic_specimen_shows_nothing_as_normal(tmp_path):
    paths = write_maps(*mapped((64, 64), [[0, NAN]], finding=Finding.NON_DIAGNOSTIC), tmp_path)
    assert np.isnan(tifffile.imread(paths[1])).all()


def test_a_stack_keeps_its_planes_even_those_that_the_recipe_left_out(tmp_path):
    specimen, diagnosis, recipe = mapped((64, 64), [[[0.25]], [[NAN]], [[1]]])
    del recipe.maps[1]
    written = read_image(write_maps(specimen, diagnosis, recipe, tmp_path)[1])
    np.testing.assert_array_equal([written.read(plane).mean() for plane in range(3)], [0.25, NAN, 1])


@pytest.mark.parametrize("position", [0, 25, 49])
def test_among_many_tiles_the_one_with_tumour_is_always_shown(position):
    tiles = [[[float(index == position)]] for index in range(50)]
    panel = map_panels(*mapped((64, 64), *tiles))[0]
    assert "36 most like tumour of 50" in panel.caption
    assert (panel.rgb[..., 0].astype(int) > panel.rgb[..., 2].astype(int) + 100).mean() > 0.01


def test_each_image_gets_a_numbered_file(tmp_path):
    names = [path.name for path in write_maps(*mapped((40, 40), *[[[0]]] * 10), tmp_path)]
    assert names[:2] + names[-1:] == ["tumour-map.png", "tumour-map-01.ome.tif", "tumour-map-10.ome.tif"]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names)


def test_there_are_no_maps_of_spectra_or_without_a_normal_class(tmp_path):
    _, diagnosis, recipe = mapped((64, 64), [[1]])
    assert map_panels(Specimen("case", (Spectra([1, 2], [1, 1]),)), diagnosis, recipe) == []
    assert write_maps(*mapped((64, 64), [[1]], normal=()), tmp_path) == []
