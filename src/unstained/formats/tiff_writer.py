"""Writes an image of any size as a tiled OME-TIFF, reading each of its pixels once."""

import uuid
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffWriter

from unstained.formats.atomic import atomic_path
from unstained.formats.frames import RawFrame, layers
from unstained.formats.image_file import PHANTOM_MARK, RGB, arrange
from unstained.formats.ome import DEPTHS_KEY
from unstained.formats.shrink import bands, shrink
from unstained.formats.stored_file import StoredFile
from unstained.specimen import Image

TILE_PX = 512
_CLASSIC_TIFF_BYTES = 2**31  # Half of what its offsets can reach, which leaves room for a pyramid.


def is_colour(image: Image) -> bool:
    return image.source.dtype == np.uint8 and image.channels == 3 and image.channel_names in ((), RGB)


def write_tiff(path: Path, image: Image, *, pyramid: bool = False, compress: bool = False) -> None:
    """Keeps the pixel size, channel names, depths and the mark of a phantom.

    With `pyramid`, the image is halved until it fits one tile. `compress` is lossless (Deflate).
    """
    colour = is_colour(image)
    levels = 1 + (((max(image.height, image.width) - 1) // TILE_PX).bit_length() if pyramid else 0)
    is_big = np.prod(image.source.shape, dtype=float) * image.source.dtype.itemsize > _CLASSIC_TIFF_BYTES
    with (
        atomic_path(path) as draft,
        # Beside the result, since the system's temporary folder may be held in memory.
        TemporaryDirectory(prefix=".", dir=draft.parent) as scratch,
        TiffWriter(draft, bigtiff=bool(is_big), ome=True) as tiff,
    ):
        for level in range(levels):
            halved = Path(scratch, str(level)) if level + 1 < levels else None
            planes, channels, height, width = image.source.shape
            side = min(TILE_PX, -(-max(height, width) // 16) * 16)
            per_cm = 1e4 / float(image.pixel_size_um) if image.pixel_size_um else None
            tiff.write(
                _tiles(image, colour, side, halved),
                shape=(planes, height, width, 3) if colour else (planes, channels, height, width),
                dtype=_stored_type(image),
                tile=(side, side),
                photometric="rgb" if colour else "minisblack",
                compression="zlib" if compress else None,
                compressionargs={"level": 1} if compress else None,
                resolution=(per_cm, per_cm) if per_cm else None,
                resolutionunit="centimeter" if per_cm else None,
                subifds=None if level else levels - 1,
                subfiletype=1 if level else None,
                metadata=None if level else _metadata(image, colour),
                maxworkers=1,  # With more, tifffile gathers hundreds of megabytes of tiles first.
            )
            if halved:
                image = _read_halved(halved, image, colour)


def _stored_type(image: Image) -> np.dtype[Any]:
    """OME-TIFF has no half-precision or 64-bit integer pixels, and few viewers read single bits."""
    dtype = image.source.dtype.newbyteorder("=")
    nearest = {"bool": "uint8", "float16": "float32", "int64": "float64", "uint64": "float64"}
    return np.dtype(nearest.get(dtype.name, dtype))


def _tiles(image: Image, colour: bool, side: int, halved: Path | None) -> Iterator[NDArray[Any]]:
    """Tiles in the file's order. The next level is appended to `halved` on the way."""
    pages = [[0, 1, 2]] if colour else [[channel] for channel in range(image.channels)]
    for plane, channels in product(range(image.planes), pages):
        for band in bands(image, plane, channels, side):
            pixels = band.astype(_stored_type(image), copy=False)
            if halved:
                with halved.open("ab") as spill:
                    spill.write(shrink(pixels, 2).data)
            for left in range(0, image.width, side):
                yield pixels[:, left : left + side]


def _read_halved(path: Path, whole: Image, colour: bool) -> Image:
    file, dtype = StoredFile(path), _stored_type(whole)
    height, width, samples = -(-whole.height // 2), -(-whole.width // 2), 3 if colour else 1
    offsets = range(0, file.size, height * width * samples * dtype.itemsize)
    stored = [layer for at in offsets for layer in layers(RawFrame(file, height, width, samples, dtype, at))]
    stack, _ = arrange(stored, "ZC", [whole.planes, whole.channels])
    return Image(stack, whole.pixel_size_um and 2 * whole.pixel_size_um)


def _metadata(image: Image, colour: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": "ZYXS" if colour else "ZCYX", "Creator": "Unstained"}
    metadata["UUID"] = str(uuid.uuid4())  # The library's own would hold this machine's hardware address.
    if image.pixel_size_um:
        metadata |= {"PhysicalSizeX": float(image.pixel_size_um), "PhysicalSizeY": float(image.pixel_size_um)}
    if image.channel_names and not colour:
        metadata["Channel"] = {"Name": list(image.channel_names)}
    if image.depths_um:
        metadata["MapAnnotation"] = {DEPTHS_KEY: " ".join(str(float(depth)) for depth in image.depths_um)}
        steps = np.diff(image.depths_um)
        if steps.size and steps[0] > 0 and np.allclose(steps, steps[0]):
            metadata["PhysicalSizeZ"] = float(steps[0])
    if image.phantom:
        metadata["Description"] = PHANTOM_MARK
    return metadata
