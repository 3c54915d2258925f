import re
import tracemalloc
import uuid
from dataclasses import dataclass

import numpy as np
import pytest
import tifffile
from skimage.transform import downscale_local_mean

from unstained.errors import InputError
from unstained.formats.image_file import RGB
from unstained.formats.images import read_image
from unstained.formats.tiff_writer import write_tiff
from unstained.specimen import Image


def noise(shape, dtype):
    return np.random.default_rng(0).uniform(0, 250, shape).astype(dtype)


@dataclass
class Computed:
    """A lazy image that counts the pixels it is asked for, and fails once it has given `fails_after`."""

    shape: tuple
    fails_after: float = np.inf
    given: int = 0
    dtype = np.dtype(np.uint8)

    def read(self, plane, channels, rows, columns):
        region = np.ones((len(channels), rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        self.given += region.size
        if self.given > self.fails_after:
            raise InputError("The source failed.")
        return region


@pytest.mark.parametrize("options", [{}, {"pyramid": True, "compress": True}], ids=str)
@pytest.mark.parametrize(
    "image",
    [
        Image(noise((1, 1), "u1")),
        Image(noise((3, 530, 601), "u1"), 0.4, channel_names=RGB),
        Image(noise((2, 3, 20, 700), "u1"), channel_names=RGB, depths_um=(0, 4)),
        Image(noise((3, 20, 30), "u1"), channel_names=("THG", "SHG", "2PF")),
        Image(
            noise((3, 2, 520, 33), "u2"),
            0.5,
            channel_names=("CH₂ <lipid>", "CH₃"),
            depths_um=(10, 12.5, 40),
            phantom=True,
        ),
        Image(
            np.where(noise((600, 90), "f4") > 99, np.nan, 0.25).astype("f4"), 400.0, channel_names=["tumour"]
        ),
        Image(noise((40, 600), "i4"), np.float32(0.25), depths_um=[np.float64(7)]),
    ],
    ids=lambda image: f"{image.source.dtype}{image.source.shape}",
)
def test_an_image_comes_back_as_it_was_written(tmp_path, image, options):
    write_tiff(tmp_path / "a.ome.tif", image, **options)
    back = read_image(tmp_path / "a.ome.tif")
    for name in ("pixel_size_um", "channel_names", "depths_um", "phantom"):
        assert getattr(back, name) == getattr(image, name)
    np.testing.assert_array_equal(
        [back.read(plane) for plane in range(back.planes)], image.source.pixels, strict=True
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a.ome.tif"]


@pytest.mark.parametrize(("shape", "dtype"), [((2, 2, 1200, 300), "f4"), ((1, 3, 1200, 300), "u1")])
def test_each_level_of_a_pyramid_averages_the_one_above(tmp_path, shape, dtype):
    pixels = noise(shape, dtype)
    write_tiff(tmp_path / "a.ome.tif", Image(pixels, 0.5), pyramid=True)
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        levels = [level.asarray() for level in tiff.series[0].levels]
    assert len(levels) == 3
    smallest = levels[2] if dtype == "f4" else levels[2].transpose(2, 0, 1)[None]
    np.testing.assert_allclose(
        smallest, downscale_local_mean(pixels, (1, 1, 4, 4)), atol=1e-3 if dtype == "f4" else 1
    )


def test_a_pyramid_is_streamed_and_reads_its_source_once(tmp_path):
    source = Computed((1, 1, 12_000, 2500))
    tracemalloc.start()
    write_tiff(tmp_path / "a.ome.tif", Image(source), pyramid=True, compress=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert source.given == 12_000 * 2500
    assert peak < source.given / 4


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.ome.tif").write_text("old")
    with pytest.raises(InputError, match="source failed"):
        write_tiff(
            tmp_path / "a.ome.tif", Image(Computed((1, 1, 2000, 600), fails_after=700_000)), pyramid=True
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_file_does_not_name_the_machine_that_wrote_it(tmp_path):
    write_tiff(path := tmp_path / "image.ome.tif", Image(np.zeros((8, 8), np.uint8)))
    (found,) = re.findall(r"urn:uuid:([\w-]+)", tifffile.tiffcomment(path))
    assert uuid.UUID(found).version == 4
