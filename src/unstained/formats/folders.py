"""Which files in a specimen's folder show tissue."""

import re
from pathlib import Path

from unstained.formats.fiji import is_configuration, is_superseded
from unstained.formats.images import format_of, is_image
from unstained.formats.listing import visible, without_results

# "label" and "preview" count only as the last word, since tissue may well be called "label-free".
_NOT_TISSUE = re.compile(
    r"(mask|truth)s?(?!(?-i:[a-z]))"
    r"|(^|[\W_])(labels|outlines?|overlay|overview|preview|thumb(nail)?s?)(\.ome)?$|^tumour-map",
    re.IGNORECASE,
)


def tissue_files(folder: Path) -> list[Path]:
    """The images and tile configurations at any depth, in natural order.

    Left out are hidden files, masks and the like, and folders of our own results.
    """
    found = []
    for child in without_results(folder):
        if _NOT_TISSUE.search(child.stem):
            continue
        if child.is_dir():
            found += tissue_files(child)
        elif is_image(child) or (is_configuration(child) and not is_superseded(child)):
            found.append(child)
    return found


def holds_images(path: Path) -> bool:
    """Whether a path is an image, a tile configuration, or a folder with either."""
    return bool(tissue_files(path)) if path.is_dir() else is_image(path) or is_configuration(path)


def is_layout(folder: Path) -> bool:
    """Whether a folder's own contents are pieces of one specimen: tiles, strips, patches or frames."""
    # Imported here because they load tifffile, which a folder of spectra should not wait for.
    from unstained.formats.micro_manager import frame_name
    from unstained.formats.micro_manager_grid import is_grid_tile
    from unstained.formats.nio import CHANNELS
    from unstained.formats.opensrh import slide_of

    children = visible(folder)
    images = [child for child in children if is_image(child) and child.is_file()]
    return (
        any(is_configuration(child) or (child.is_dir() and is_grid_tile(child)) for child in children)
        or any((folder / within / CHANNELS[0]).is_dir() for within in ("", "strips"))
        or any(is_grid_tile(image) or frame_name(image) for image in images)
        or (len(slides := set(map(slide_of, images))) == 1 and None not in slides)
        or (len(images) > 1 and format_of(images[0]) == "dicom")
    )
