"""Metadata that misleads, and files that are too large, incomplete or changed."""

import struct
import zlib

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image as Pictures

from benchmarks.acquisition import write_dicom
from unstained.errors import InputError
from unstained.formats.images import describe_image, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)


def imagej(unit, per_unit):
    return {"imagej": True, "resolution": (per_unit, per_unit), "metadata": {"unit": unit}}


def tagged(per_unit, unit):
    return {"resolution": (per_unit, per_unit), "resolutionunit": unit}


def ome(size, unit):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"} | {
        f"PhysicalSize{axis}Unit": unit for axis in "XY"
    }
    return {"ome": True, "metadata": sizes}


@pytest.mark.parametrize(
    ("options", "expected_um"),
    [
        (imagej("micron", 2), 0.5),
        (imagej("microns", 2), 0.5),
        (imagej("\\u00B5m", 2), 0.5),
        (imagej("nm", 1 / 400), 0.4),
        (imagej("mm", 2000), 0.5),
        (imagej("pixel", 1), None),
        (imagej("inch", 72), None),
        (imagej("um", 20_000) | {"resolutionunit": "centimeter"}, 0.5),
        (tagged(20_000, "centimeter"), 0.5),
        (tagged(50_800, "inch"), 0.5),
        *[(tagged(dpi, "inch"), None) for dpi in (1, 72, 96, 150, 300, 600)],
        (tagged(28.35, "centimeter"), None),
        (tagged(2, "none"), None),
        (ome(0.5, "µm") | tagged(72, "inch"), 0.5),
        (ome(0.5, "µm") | tagged(10_000, "centimeter"), 0.5),
        (ome(500, "nm"), 0.5),
        (ome(25_400 / 72, "µm"), None),
        (ome(1, "pixel"), None),
    ],
    ids=str,
)
def test_a_pixel_size_is_read_only_where_it_is_a_calibration(tmp_path, options, expected_um):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **options)
    assert read_image(tmp_path / "a.tif").pixel_size_um == pytest.approx(expected_um)


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
@pytest.mark.parametrize(("dpi", "expected_um"), [(72, None), (96, None), (50_800, 0.5)])
def test_pictures_follow_the_same_rule(tmp_path, suffix, dpi, expected_um):
    Pictures.fromarray(PIXELS).save(tmp_path / f"a{suffix}", dpi=(dpi, dpi))
    assert read_image(tmp_path / f"a{suffix}").pixel_size_um == pytest.approx(expected_um)


def test_oblong_pixels_are_refused_unless_the_user_overrules_the_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(2, 1), metadata={"unit": "um"})
    with pytest.raises(InputError, match=r"0\.5 x 1 µm"):
        read_image(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif", 0.5).pixel_size_um == 0.5


@pytest.mark.parametrize("suffix", [".tif", ".png", ".bmp"])
def test_palette_indices_are_the_intensities(tmp_path, suffix):
    picture = Pictures.fromarray(PIXELS)
    picture.putpalette([value for index in range(256) for value in (0, index // 2, 255 - index)])
    picture.save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}").read(), [PIXELS])


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
def test_greys_that_an_optimiser_renumbered_keep_their_values(tmp_path, suffix):
    greys = np.array([200, 10, 90, 35], np.uint8)
    picture = Pictures.fromarray(PIXELS % 4)
    picture.putpalette(greys.repeat(3).tolist())
    picture.save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}").read()[0], greys[PIXELS % 4])


@pytest.mark.parametrize(("slices", "dtype"), [(3, "u2"), (4, "u2"), (4, "u1"), (3, "f4")])
def test_a_short_stack_that_was_tagged_as_colour_loses_no_slice(tmp_path, slices, dtype):
    stack = np.array([PIXELS // (number + 1) for number in range(slices)], dtype)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", planarconfig="separate")
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal([image.read(plane)[0] for plane in range(image.planes)], stack)


def test_channels_stored_before_depth_are_still_channels(tmp_path):
    stack = np.arange(2 * 5, dtype="u1").reshape(2, 5, 1, 1) + np.zeros_like(PIXELS)
    metadata = {"axes": "CZYX", "PhysicalSizeZ": 2.0, "Channel": {"Name": ["THG", "SHG"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert (image.channel_names, image.depths_um) == (("THG", "SHG"), (0, 2, 4, 6, 8))
    np.testing.assert_array_equal(image.read(3), stack[:, 3])


def test_thumbnails_are_not_planes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(PIXELS[::3, ::7], subfiletype=1, metadata=None)
        tiff.write(PIXELS, metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").read(), [PIXELS])


def test_an_array_saved_with_its_channels_last_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([PIXELS, PIXELS]))
    with pytest.raises(InputError, match="channels last"):
        read_image(tmp_path / "a.tif")


def declare(path, **values):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in values.items():
            tiff.pages.first.tags[name].overwrite(value)


def test_a_huge_declared_tiff_is_refused_at_the_limit(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, metadata=None, compression="zlib")
    declare(tmp_path / "a.tif", ImageWidth=2**31, ImageLength=2**31)
    with pytest.raises(InputError, match="limit is 1 to 100,000"):
        read_image(tmp_path / "a.tif")
    declare(tmp_path / "a.tif", ImageWidth=60_000, ImageLength=60_000, RowsPerStrip=60_000)
    with pytest.raises(InputError, match=r"3\.6 GB to decode"):
        read_image(tmp_path / "a.tif")


def test_a_huge_declared_png_is_refused_before_it_is_decoded(tmp_path):
    Pictures.fromarray(PIXELS).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match=r"limit is 1\.5 GB"):
        read_image(tmp_path / "a.png")


def test_a_huge_declared_stack_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", PIXELS)
    xml = tifffile.tiffcomment(tmp_path / "a.ome.tif")
    tifffile.tiffcomment(tmp_path / "a.ome.tif", xml.replace('SizeT="1"', 'SizeT="2000000000"'))
    with pytest.raises(InputError, match="limit is 100,000"):
        read_image(tmp_path / "a.ome.tif")
    tifffile.tiffcomment(tmp_path / "a.ome.tif", xml.replace('SizeT="1"', 'SizeT="3"'))
    with pytest.raises(InputError, match="1 of its 3 frames"):
        read_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize(
    ("options", "old", "new"),
    [({}, "40, 50", "4040, 50"), ({"imagej": True, "truncate": True}, "slices=5", "slices=2")],
)
def test_a_description_that_no_longer_fits_cannot_hide_slices(tmp_path, options, old, new):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([PIXELS] * 5), metadata={"axes": "ZYX"}, **options)
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(old, new))
    with pytest.raises(InputError, match=r"covers only [12] of its 5 frames"):
        read_image(path)


@pytest.mark.parametrize("rows", [20, 41])
def test_dicom_pixels_must_fill_their_frame_once(tmp_path, rows):
    write_dicom(path := tmp_path / "a.dcm", PIXELS, None)
    dataset = pydicom.dcmread(path)
    dataset.Rows, dataset.DataSetTrailingPadding = rows, bytes(100)
    dataset.save_as(path)
    with pytest.raises(InputError, match="do not match its header"):
        read_image(path)


def test_an_absurd_pixel_size_is_unknown(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", PIXELS, metadata={"PhysicalSizeX": 1e300})
    assert read_image(tmp_path / "a.ome.tif").pixel_size_um is None


def test_a_large_blank_mask_is_not_too_small_for_its_pixels(tmp_path):
    Pictures.new("1", (9000, 9000)).save(tmp_path / "a.png", optimize=True)
    assert read_image(tmp_path / "a.png").width == 9000


def test_an_ome_tiff_cannot_point_outside_its_folder(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", PIXELS)
    elsewhere = '<TiffData><UUID FileName="../b.tif">urn:uuid:b</UUID></TiffData><TiffData '
    xml = tifffile.tiffcomment(tmp_path / "a.ome.tif")
    tifffile.tiffcomment(tmp_path / "a.ome.tif", xml.replace("<TiffData ", elsewhere))
    with pytest.raises(InputError, match="outside its own folder"):
        read_image(tmp_path / "a.ome.tif")


def test_a_bitmap_larger_than_pillow_allows_is_read_by_region(tmp_path):
    side = 14_000
    header = struct.pack("<2sI4xI IiiHH24x", b"BM", 0, 54, 40, side, side, 1, 24)
    with (tmp_path / "a.bmp").open("wb") as file:
        file.write(header)
        file.seek(54 + 3 * side * side - 3)
        file.write(bytes([1, 2, 3]))
    top_right = read_image(tmp_path / "a.bmp").read(0, None, slice(1), slice(side - 1, side))
    assert top_right.ravel().tolist() == [3, 2, 1]


def test_a_corrupt_tile_is_reported_when_it_is_reached(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PIXELS, tile=(16, 16), compression="zlib")
    path.write_bytes(path.read_bytes()[:-30] + bytes(30))
    image = read_image(path)
    np.testing.assert_array_equal(image.read(0, None, slice(16), slice(16))[0], PIXELS[:16, :16])
    for use in (image.read, lambda: describe_image(path)):
        with pytest.raises(InputError, match=r"a\.tif is damaged"):
            use()


def test_one_flipped_bit_in_a_png_is_noticed(tmp_path):
    Pictures.fromarray(PIXELS).save(tmp_path / "a.png", compress_level=0)
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[1000] ^= 1
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        read_image(tmp_path / "a.png").read()


def test_a_vendors_tag_of_unknown_type_is_skipped(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, compression="zlib", extratags=[(65000, "H", 1, 7)])
    data = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(
        data.replace(struct.pack("<HH", 65000, 3), struct.pack("<HH", 65000, 99))
    )
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").read(), [PIXELS])


def test_a_file_that_changes_or_vanishes_after_opening_is_reported(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS)
    image = read_image(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", np.tile(PIXELS, 2))
    with pytest.raises(InputError, match="changed while"):
        image.read()
    (tmp_path / "a.tif").unlink()
    with pytest.raises(InputError, match="Cannot open"):
        image.read()


@pytest.mark.parametrize(("content", "complaint"), [(b"", "is empty"), (b"patient,label", "is not a TIFF")])
def test_what_is_no_image_is_named(tmp_path, content, complaint):
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        read_image(tmp_path / "a.tif")
