"""OME-XML: the calibration, channel names and stage position that an OME-TIFF declares."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from unstained.formats.image_file import PHANTOM_MARK
from unstained.formats.limits import check_frames, check_held, check_size
from unstained.formats.pixel_size import microns, spacing_um

DEPTHS_KEY = "depths_um"
"""Our annotation. OME itself has only a step between slices and the position of the stage."""


@dataclass(frozen=True)
class Declared:
    """What a file's metadata says of one image, whether in OME-XML or another dialect."""

    spacing_um: tuple[float, float] | None = None
    channel_names: tuple[str, ...] = ()
    slice_step_um: float | None = None
    depths_um: tuple[float, ...] | None = None
    stage_um: tuple[float, float] | None = None
    phantom: bool = False


@dataclass(frozen=True)
class Ome:
    images: list[Declared]
    frames: int
    files: list[str]
    """The other files that hold some of its pixels."""
    kept_in: str | None
    """The file that holds the metadata, if this one does not."""


def parse_ome(path: Path, xml: str) -> Ome:
    root = ElementTree.fromstring(xml)
    notes = {entry.get("K"): entry.text or "" for entry in root.iterfind(".//{*}MapAnnotation//{*}M")}
    depths = tuple(float(depth) for depth in notes.get(DEPTHS_KEY, "").split()) or None
    images = [image for image in root.iterfind("{*}Image") if image.find("{*}Pixels/{*}TiffData") is not None]
    frames = 0
    for pixels in root.iterfind("*/{*}Pixels"):
        height, width, *lengths = (int(pixels.attrib[f"Size{axis}"]) for axis in "YXZCT")
        check_size(path, height, width)
        check_held([path], height * width)
        frames += abs(math.prod(lengths))
    listed = [int(run.get("PlaneCount", run.get("NumPlanes", 1))) for run in root.iterfind(".//{*}TiffData")]
    check_frames(path, max(frames, sum(listed)))
    files = {
        uuid.attrib["FileName"]: None
        for uuid in root.iterfind(".//{*}TiffData/{*}UUID[@FileName]")
        if uuid.text != root.get("UUID")
    }
    pointer = root.find("{*}BinaryOnly")
    return Ome(
        [_declared(image, depths) for image in images],
        sum(listed),
        list(files),
        None if pointer is None else pointer.get("MetadataFile"),
    )


def _declared(image: ElementTree.Element, depths_um: tuple[float, ...] | None) -> Declared:
    pixels = image.find("{*}Pixels")
    assert pixels is not None
    width = _length_um(pixels, "PhysicalSizeX")
    height = _length_um(pixels, "PhysicalSizeY") or width
    names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    plane = pixels.find("{*}Plane")
    y, x = (None if plane is None else _length_um(plane, f"Position{axis}") for axis in "YX")
    return Declared(
        spacing_um=spacing_um(height, width, "um") if height and width else None,
        channel_names=names if any(names) else (),
        slice_step_um=_length_um(pixels, "PhysicalSizeZ"),
        depths_um=depths_um,
        stage_um=None if y is None or x is None else (y, x),
        phantom=image.findtext("{*}Description") == PHANTOM_MARK,
    )


def _length_um(element: ElementTree.Element, name: str) -> float | None:
    value = element.get(name)
    return None if value is None else microns(float(value), element.get(f"{name}Unit", "um"))
