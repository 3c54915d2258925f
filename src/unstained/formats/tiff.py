"""TIFF: plain, BigTIFF, ImageJ and OME, in one file or several."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from unstained.errors import InputError
from unstained.formats.frames import Layer, Stack
from unstained.formats.image_file import RGB, ImageFile, Position, arrange, slice_depths_um
from unstained.formats.limits import check_frames
from unstained.formats.micro_manager import is_stack_file, read_stack_file
from unstained.formats.ome import Declared, parse_ome
from unstained.formats.pixel_size import microns, spacing_from_resolution
from unstained.formats.stored_file import StoredFile, damaged, some_of
from unstained.formats.tiff_pages import check_page, page_layers
from unstained.formats.tiff_strict import open_tiff

_NOT_TISSUE = ("label", "macro", "thumbnail", "overview", "label image", "macro image")


def read(path: Path) -> list[ImageFile]:
    """Each image in the file. Thumbnails and the lower levels of a pyramid are left out."""
    with open_tiff(path) as tiff:
        if not tiff.pages:
            raise damaged(path, "it has no pages")
        check_page(path, tiff.pages.first)
        if is_stack_file(tiff):
            return [read_stack_file(path, tiff)]
        described = _ome_series(path, tiff) if tiff.is_ome else _other_series(path, tiff)
        return [
            _image(path, series, declared)
            for series, declared in described
            if len(described) == 1 or not (series.keyframe.is_reduced or series.name.lower() in _NOT_TISSUE)
        ]


def _ome_series(path: Path, tiff: TiffFile) -> list[tuple[TiffPageSeries, Declared]]:
    ome = parse_ome(path, tiff.ome_metadata or "")
    if ome.kept_in:
        raise InputError(f"{path} is one part of an OME-TIFF. Open {ome.kept_in}, which describes the whole.")
    if outside := [name for name in ome.files if PureWindowsPath(name).name != name]:
        raise InputError(f"{path} points outside its own folder, to {some_of(outside)}.")
    missing = [name for name in ome.files if not (path.parent / name).exists()]
    # A file of a single frame that names another has only been renamed.
    if missing and max(ome.frames, len(tiff.pages)) > 1:
        raise InputError(f"{path} is part of an OME-TIFF whose other files are missing: {some_of(missing)}.")
    if not ome.images:
        return _other_series(path, tiff)
    if len(tiff.series) != len(ome.images):
        raise damaged(path, f"it declares {len(ome.images)} image(s) and holds {len(tiff.series)}")
    return [
        (series, replace(declared, spacing_um=declared.spacing_um or _tagged_spacing(series.keyframe)))
        for series, declared in zip(tiff.series, ome.images, strict=True)
    ]


def _other_series(path: Path, tiff: TiffFile) -> list[tuple[TiffPageSeries, Declared]]:
    imagej = tiff.imagej_metadata or {}
    _require_every_page(path, tiff, imagej.get("images", 0))
    unit = str(imagej.get("unit", ""))
    step_um = microns(imagej["spacing"], imagej.get("zunit", unit)) if "spacing" in imagej else None
    labels = imagej.get("Labels")
    names = tuple(labels) if isinstance(labels, list) and len(labels) == imagej.get("channels") else ()
    return [
        (series, Declared(_tagged_spacing(series.keyframe, unit), names, step_um)) for series in tiff.series
    ]


def _require_every_page(path: Path, tiff: TiffFile, images: int) -> None:
    """tifffile follows a description that no longer fits the file, and would leave out the other pages."""
    if not any(series.kind in ("imagej", "shaped") for series in tiff.series):
        return
    levels = [level for series in tiff.series for level in series.levels]
    frames = sum(level.size // level.keyframe.size for level in levels)
    pages = sum(not page.aspage().is_reduced for page in tiff.pages) if frames < len(tiff.pages) else 0
    if frames < pages or frames * tiff.pages.first.samplesperpixel < images:
        raise damaged(path, f"its description covers only {frames} of its {max(pages, images)} frames")


def _tagged_spacing(page: TiffPage, imagej_unit: str = "") -> tuple[float, float] | None:
    """The resolution tags count pixels per inch or centimetre if they say so, and else per ImageJ's unit."""
    across = page.tags.valueof("XResolution", (0, 1))
    down = page.tags.valueof("YResolution", across)
    units = {
        RESUNIT.INCH: "inch",
        RESUNIT.CENTIMETER: "cm",
        RESUNIT.MILLIMETER: "mm",
        RESUNIT.MICROMETER: "um",
    }
    unit = units.get(page.tags.valueof("ResolutionUnit"), imagej_unit)
    if not across[1] or not down[1]:
        return None
    return spacing_from_resolution(down[0] / down[1], across[0] / across[1], unit)


def _image(path: Path, series: TiffPageSeries, declared: Declared) -> ImageFile:
    key = series.keyframe
    check_page(path, key)
    frames = series.size // key.size
    check_frames(path, frames * key.samplesperpixel)
    stored, paths = _layers(path, series, frames)

    leading = 0
    while math.prod(series.shape[:leading]) < frames:
        leading += 1
    if key.imagewidth <= 4 < frames:
        raise InputError(
            f"{path} has the shape {series.shape}, with its channels last. Save them first (CYX)."
        )
    is_colour = _is_colour(series)
    stack, indices = arrange(
        stored,
        series.axes[:leading] + "S",
        [*series.shape[:leading], key.samplesperpixel],
        "C" if key.photometric == PHOTOMETRIC.RGB and not is_colour else "CS",
    )
    if "C" not in series.axes[:leading] and "S" not in indices and _has_alpha(key):
        stack = Stack([plane[:-1] for plane in stack.planes])
    planes, channels = stack.shape[:2]
    names = declared.channel_names if len(declared.channel_names) == channels else ()
    depths = declared.depths_um if len(declared.depths_um or ()) == planes else None
    return ImageFile(
        paths,
        stack,
        _sizes(series),
        declared.spacing_um,
        names or (RGB if is_colour and channels == 3 else ()),
        depths or slice_depths_um(indices, declared.slice_step_um),
        declared.phantom,
        [Position("", declared.stage_um, range(planes))] if declared.stage_um else (),
    )


def _layers(path: Path, series: TiffPageSeries, frames: int) -> tuple[list[Layer], tuple[Path, ...]]:
    """Every sample of every frame in the stored order, and the files that they lie in."""
    pages = [series.keyframe] if series.is_truncated else list(series)
    present = [page for page in pages if page is not None]
    if len(present) < frames and not series.is_truncated:
        raise damaged(path, f"it holds {len(present)} of its {frames} frames")
    own = series.keyframe.parent.root
    paths = [path if page.parent is own else path.with_name(page.parent.filename) for page in present]
    file = cache(StoredFile)
    stored = [
        layer
        for where, page in zip(paths, present, strict=True)
        for layer in page_layers(file(where), page, frames // len(present))
    ]
    if len({(layer[0].shape[2:], layer[0].dtype) for layer in stored}) > 1:
        raise damaged(path, "its frames differ in size or type")
    return stored, tuple(dict.fromkeys([path, *paths]))


def _is_colour(series: TiffPageSeries) -> bool:
    """tifffile tags any bare array of three or four slices as RGB: believe it only at 3 x 8 bits."""
    key = series.keyframe
    is_bare = series.kind == "shaped" and '"axes"' not in key.description
    if is_bare and key.shaped[0] > 1 and (key.samplesperpixel, key.bitspersample) != (3, 8):
        return False
    return key.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)


def _has_alpha(page: TiffPage) -> bool:
    return page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def _sizes(series: TiffPageSeries) -> dict[str, int]:
    """Unnamed axes share one letter, so their lengths multiply."""
    sizes: dict[str, int] = {}
    for axis, length in zip(series.axes, series.shape, strict=True):
        if length > 1 or axis in "YX":
            sizes[axis] = sizes.get(axis, 1) * length
    return sizes
