"""Opens an image file of any format. Only its header is read; pixels are fetched later, by region."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from unstained.errors import InputError
from unstained.formats.frames import Stack, layers
from unstained.formats.image_file import ImageFile
from unstained.formats.limits import check_held
from unstained.formats.listing import IMAGE_SUFFIXES
from unstained.formats.stored_file import decoding
from unstained.specimen import Image

# Each format's module is imported only for a file that has its signature, at this offset.
_SIGNATURES = {
    "dicom": (128, (b"DICM",)),
    "tiff": (0, (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    "png": (0, (b"\x89PNG\r\n\x1a\n",)),
    "bmp": (0, (b"BM",)),
}


def is_image(path: Path) -> bool:
    """Whether a file is meant as an image, judging by its suffix. DICOM files often have none."""
    return path.suffix.lower() in IMAGE_SUFFIXES or (
        not path.suffix and path.is_file() and format_of(path) == "dicom"
    )


def format_of(path: Path) -> str | None:
    """The format that a file's first bytes announce, whatever it is called."""
    with decoding(path), path.open("rb") as handle:
        start = handle.read(132)
    return next((name for name, (at, marks) in _SIGNATURES.items() if start.startswith(marks, at)), None)


def read_image(path: Path, pixel_size_um: float | None = None) -> Image:
    """The image in one file. `pixel_size_um` overrides the file's own."""
    files = read_image_files(path)
    if len(files) > 1:
        raise InputError(f"{path} holds {len(files)} images of different kinds, where one is needed.")
    return files[0].image(pixel_size_um)


def describe_image(path: Path) -> dict[str, Any]:
    """What `inspect` prints. Of a file with images of several kinds, it describes the first."""
    files = read_image_files(path)
    file = files[0]
    planes, channels, height, width = file.source.shape
    # Some damage shows only in decoding, and the end of a file is the likeliest place for it.
    file.source.read(planes - 1, [channels - 1], slice(height - 1, height), slice(width - 1, width))
    return {
        "kind": "image",
        "format": format_of(path),
        "sizes": dict(file.sizes),
        "dtype": file.source.dtype.name,
        "pixel_size_um": file.pixel_size_um,
        "planes": planes,
        "channels": channels,
        "channel_names": list(file.channel_names),
        "depths_um": None if file.depths_um is None else list(file.depths_um),
        "phantom": file.phantom,
        "images": len(files),
    }


def read_image_files(path: Path) -> list[ImageFile]:
    """Every image in one file. Those of one kind, such as pages appended one by one, form a stack."""
    name = format_of(path)
    if name is None:
        what = "is not a TIFF, PNG, BMP or DICOM image" if path.stat().st_size else "is empty"
        raise InputError(f"{path} {what}.")
    reader = import_module(f"unstained.formats.{name}")
    with decoding(path):
        files: list[ImageFile] = reader.read(path)
    if not files:
        raise InputError(f"{path} holds only thumbnails.")
    kinds: dict[object, list[ImageFile]] = {}
    for file in files:
        kind = file.source.shape[1:], file.source.dtype, file.spacing_um, tuple(file.channel_names)
        kinds.setdefault(kind, []).append(file)
    images = [alike[0] if len(alike) == 1 else _stacked(alike) for alike in kinds.values()]
    for image in images:
        check_held(image.paths, math.prod(image.source.shape) * image.source.dtype.itemsize)
    return images


def _stacked(files: Sequence[ImageFile]) -> ImageFile:
    first = files[0]
    stack = Stack([layers(file.source, plane) for file in files for plane in range(file.source.shape[0])])
    depths = [depth for file in files for depth in file.depths_um or ()]
    return replace(
        first,
        paths=tuple(dict.fromkeys(path for file in files for path in file.paths)),
        source=stack,
        sizes={"I": stack.shape[0]} | {axis: size for axis, size in first.sizes.items() if axis in "CYXS"},
        depths_um=depths if len(depths) == stack.shape[0] else None,
        positions=(),
    )
