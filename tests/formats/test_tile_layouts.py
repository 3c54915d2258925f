"""A scan is the same mosaic in every layout, and a layout with pieces missing is refused."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tifffile

from benchmarks.acquisition import scan, texture, write_fiji, write_micro_manager, write_nio
from unstained.errors import InputError
from unstained.formats.folders import is_layout
from unstained.formats.images import read_image
from unstained.imaging.intake import open_images

PICTURE = texture(np.random.default_rng(0), (390, 940))
GRID = scan(PICTURE[..., :560], np.random.default_rng(1), (200, 200), 170)
STRIPS = scan(PICTURE, np.random.default_rng(1), (None, 200), 180)


def labelled(scanned):
    return [
        (f"1-Pos_{column:03}_{row:03}", tile)
        for (row, column), tile in zip(scanned.cells, scanned.tiles, strict=True)
    ]


def write_named_tiles(folder, scanned, pixel_size_um):
    for label, tile in labelled(scanned):
        tifffile.imwrite(folder / f"scan_MMStack_{label}.ome.tif", tile, metadata={"axes": "CYX"})
    return folder


def write_frame_folders(folder, scanned, pixel_size_um, version=2):
    for (label, tile), (y, x) in zip(
        labelled(scanned), (scanned.nominal_px * pixel_size_um).tolist(), strict=True
    ):
        (folder / label).mkdir()
        for channel, name in enumerate(["Lipid", "Amide"]):
            stem = (
                f"channel{channel:03}_position000_time000000000_z000"
                if version == 2
                else f"000000000_{name}_000"
            )
            tifffile.imwrite(folder / label / f"img_{stem}.tif", tile[channel])
        summary = {"Channels": 2, "ChNames": ["Lipid", "Amide"], "PixelSize_um": pixel_size_um}
        notes = {"Summary": summary, "FrameKey-0-0-0": {"XPositionUm": x, "YPositionUm": y}}
        (folder / label / "metadata.txt").write_text(json.dumps(notes)[:-1])
    return folder


def write_fiji_pairs(folder, scanned, pixel_size_um):
    configuration = write_fiji(folder, scanned, pixel_size_um) / "TileConfiguration.txt"
    configuration.write_text(configuration.read_text().replace(".tif", "_ch2.tif"))
    for path in list(folder.glob("*.tif")):
        for channel, pixels in enumerate(tifffile.imread(path), 2):
            tifffile.imwrite(folder / f"{path.stem}_ch{channel}.tif", pixels)
        path.unlink()
    return folder


LAYOUTS = {
    "micro-manager": (GRID, write_micro_manager),
    "mirrored stage": (GRID, partial(write_micro_manager, stage=((-1, 0), (0, -1)))),
    "swapped stage": (GRID, partial(write_micro_manager, stage=((0, 1), (1, 0)))),
    "miscalibrated stage": (GRID, partial(write_micro_manager, stage=((2, 0), (0, 2)))),
    "idle stage": (GRID, partial(write_micro_manager, stage=((0, 0), (0, 0)))),
    "names alone": (GRID, write_named_tiles),
    "frames, version 2": (GRID, write_frame_folders),
    "frames, version 1.4": (GRID, partial(write_frame_folders, version=1)),
    "fiji": (GRID, write_fiji),
    "fiji, a file for each channel": (GRID, write_fiji_pairs),
    "nio": (STRIPS, write_nio),
    "nio, one folder": (STRIPS, partial(write_nio, one_folder=True)),
}


@pytest.fixture(params=LAYOUTS)
def layout(request, tmp_path):
    scanned, write = LAYOUTS[request.param]
    return scanned, write(tmp_path, scanned, 0.5)


def assert_shows_the_picture(image, scanned):
    top, left = scanned.true_px.min(axis=0)
    assert (image.height, image.width) == tuple(np.ptp(scanned.true_px, axis=0) + scanned.tiles[0].shape[1:])
    for ours, truth in zip(image.read(), PICTURE[:, top:, left:], strict=True):
        inner = slice(14, image.height - 14), slice(14, image.width - 14)
        assert np.corrcoef(ours[inner].ravel(), truth[inner].ravel())[0, 1] > 0.95


def test_every_layout_gives_back_the_picture(layout):
    scanned, folder = layout
    (image,) = open_images([folder])
    assert is_layout(folder)
    assert_shows_the_picture(image, scanned)


def test_no_file_of_a_layout_can_go_missing_unnoticed(layout):
    _, folder = layout
    files = [
        path for path in folder.rglob("*") if path.suffix in (".tif", ".dcm") and path.stat().st_size > 20_000
    ]
    assert len(files) >= 6
    for path in files:
        hidden = path.rename(path.with_name(".hidden"))
        with pytest.raises(InputError, match=r"missing|lacks|has no file"):
            open_images([folder])
        hidden.rename(path)


@pytest.mark.parametrize("write", [write_micro_manager, write_fiji, write_nio, write_frame_folders])
def test_the_pixel_size_comes_from_the_layout(tmp_path, write):
    (image,) = open_images([write(tmp_path, STRIPS if write is write_nio else GRID, 0.4)])
    assert image.pixel_size_um == pytest.approx(0.4)


def test_a_grid_saved_in_one_file_is_stitched(tmp_path):
    (path,) = write_micro_manager(tmp_path, GRID, 0.5, one_file=True).iterdir()
    assert_shows_the_picture(open_images([path])[0], GRID)


def test_an_interrupted_stack_file_is_refused(tmp_path):
    path = min(write_micro_manager(tmp_path, GRID, 0.5).iterdir())
    path.write_bytes(path.read_bytes().replace(b'"Channels": 2', b'"Channels": 3'))
    with pytest.raises(InputError, match="2 of its 3 frames"):
        read_image(path)


def test_an_uncalibrated_grid_is_stitched_but_has_no_pixel_size(tmp_path):
    (image,) = open_images([write_micro_manager(tmp_path, GRID, None)])
    assert image.pixel_size_um is None
    assert_shows_the_picture(image, GRID)


def test_the_plan_tells_a_lost_row_from_a_cell_that_was_left_out(tmp_path):
    corner_left_out = replace(
        GRID, tiles=GRID.tiles[1:], cells=GRID.cells[1:], nominal_px=GRID.nominal_px[1:]
    )
    (image,) = open_images([write_micro_manager(tmp_path, corner_left_out, 0.5)])
    assert not image.read()[:, :150, :150].any()
    for path in tmp_path.glob("*_001.ome.tif"):
        path.unlink()
    with pytest.raises(InputError, match="lacks 3 of its 5 tiles: 1-Pos_000_001"):
        open_images([tmp_path])


def test_one_tile_is_read_alone_only_when_it_is_named(tmp_path):
    first, *others = sorted(write_micro_manager(tmp_path, GRID, 0.5).iterdir())
    np.testing.assert_array_equal(open_images([first])[0].read(), GRID.tiles[0])
    assert open_images([first, *others])[0].width > 500
    for path in others:
        path.unlink()
    with pytest.raises(InputError, match="lacks 5 of its 6"):
        open_images([tmp_path])


def test_a_sidecar_gives_plain_tiles_their_pixel_size_and_plan(tmp_path):
    write_named_tiles(tmp_path, GRID, None)
    plan = [{"Label": label} for label, _ in labelled(GRID)]
    for label, _ in labelled(GRID):
        notes = {"Summary": {"PixelSize_um": 0.4, "InitialPositionList": plan}}
        (tmp_path / f"scan_MMStack_{label}_metadata.txt").write_text(json.dumps(notes))
    assert open_images([tmp_path])[0].pixel_size_um == 0.4
    for path in tmp_path.glob("*_001.ome.tif"):
        path.unlink()
    with pytest.raises(InputError, match="lacks 3 of its 6"):
        open_images([tmp_path])


def test_two_scans_in_one_folder_of_strips_stay_apart(tmp_path):
    for path in list(write_nio(tmp_path, STRIPS, 0.5, one_folder=True).iterdir()):
        shutil.copy(path, path.with_name(path.name.replace("img1", "img2")))
    first, second = open_images([tmp_path])
    assert_shows_the_picture(first, STRIPS)
    np.testing.assert_array_equal(first.read(), second.read())


def test_two_grids_in_one_folder_stay_apart(tmp_path):
    for prefix in ("first", "second"):
        write_micro_manager(tmp_path, GRID, 0.5, prefix=prefix)
    assert len(open_images([tmp_path])) == 2


@pytest.mark.parametrize("one_folder", [True, False])
def test_a_strip_that_lost_both_channels_is_noticed(tmp_path, one_folder):
    write_nio(tmp_path, STRIPS, 0.5, one_folder=one_folder)
    for path in list(tmp_path.rglob("img1_[56].dcm" if one_folder else "3.dcm")):
        path.unlink()
    with pytest.raises(InputError, match="A strip is missing between"):
        open_images([tmp_path])


def test_unlisted_tiles_are_left_out_with_a_notice(tmp_path, caplog):
    write_fiji(tmp_path, GRID, 0.5)
    shutil.copy(tmp_path / "tile0.tif", tmp_path / "Fused.tif")
    shutil.copy(tmp_path / "TileConfiguration.txt", tmp_path / "TileConfiguration.registered.txt")
    assert len(open_images([tmp_path])) == 1
    assert "Fused.tif" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_configuration_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = write_fiji(tmp_path, GRID, 0.5) / "TileConfiguration.txt"
    path.write_text(
        "# 0.5 µm\n" + path.read_text().replace(")", ", 0.0) "), encoding=encoding, newline="\r\n"
    )
    assert_shows_the_picture(open_images([path])[0], GRID)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("(170.0, 0.0)", "(170,0, 0,0)", "line 5"),
        ("(170.0, 0.0)", "(nan, 0.0)", "line 5"),
        ("(170.0, 0.0)", "(0.0, 0.0)", "same place"),
        ("(170.0, 0.0)", "(1e9, 0.0)", "limit"),
        ("tile1", "tile0", "listed twice"),
        ("tile1", "../tile1", "outside"),
    ],
)
def test_a_faulty_configuration_is_refused(tmp_path, old, new, complaint):
    path = write_fiji(tmp_path, GRID, 0.5) / "TileConfiguration.txt"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=complaint):
        open_images([tmp_path])


def test_a_position_beyond_all_numbers_is_refused(tmp_path):
    configuration = write_fiji(tmp_path, GRID, 0.5) / "TileConfiguration.txt"
    configuration.write_text(configuration.read_text().replace("(0.0,", f"({'9' * 400},", 1))
    with pytest.raises(InputError, match="position that cannot be true"):
        open_images([tmp_path])


def test_a_real_grid_keeps_its_channels_depths_and_times(data):
    folder = data / "images" / "micro-manager" / "VersionCompatTest"
    (image,) = open_images([folder])
    assert image.source.shape == (4, 2, 128, 128)
    assert (image.pixel_size_um, image.channel_names, image.depths_um) == (1, ("Cy5", "DAPI"), (0, 5, 0, 5))
    path = next(folder.glob("*Pos_001_000.ome.tif"))
    tile = read_image(path)
    every_position = tifffile.imread(path)
    np.testing.assert_array_equal(
        [tile.read(plane) for plane in range(4)], every_position[1].reshape(4, 2, 64, 64)
    )
    assert np.corrcoef(image.read(3)[1, :64, 64:].ravel(), tile.read(3)[1].ravel())[0, 1] > 0.9


def test_a_real_folder_of_frames_with_no_calibration_opens(data):
    (image,) = open_images([data / "images" / "micro-manager" / "alpha_2.0_singleplane_manual"])
    assert (image.source.shape, image.pixel_size_um) == ((1, 1, 16, 16), None)
