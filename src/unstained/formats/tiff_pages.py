"""Reads regions of a TIFF page, touching only the strips or tiles that they need."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from io import FileIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFrame, TiffPage

from unstained.errors import InputError
from unstained.formats.frames import Frame, Layer, RawFrame, layers
from unstained.formats.limits import HARMLESS_BYTES, check_piece, check_size
from unstained.formats.stored_file import StoredFile, damaged
from unstained.formats.tiff_strict import open_tiff

_JPEG_SIZE = re.compile(rb"\xff[\xc0-\xc3]\0..(?P<height>..)(?P<width>..)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class PiecedFrame(Frame):
    """A frame in tiles or compressed strips."""

    piece_shape: tuple[int, int]
    pieces: NDArray[np.int64]
    """Rows x columns x (index in the page, offset, length in bytes)."""
    header_offset: int

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> NDArray[Any]:
        region = np.empty((len(channels), rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        down, across = _spans(rows, self.piece_shape[0]), _spans(columns, self.piece_shape[1])
        for (row, rows_from, rows_to), (column, columns_from, columns_to) in product(down, across):
            index, offset, length = self.pieces[row, column].tolist()
            piece = self.file.decoded(offset, partial(self._decode, index, offset, length))
            for into, channel in zip(region, channels, strict=True):
                into[rows_to, columns_to] = piece[rows_from, columns_from, channel]
        return region

    def _decode(self, index: int, offset: int, length: int, handle: FileIO) -> NDArray[Any]:
        handle.seek(offset)
        data = handle.read(length)
        # A JPEG's decoder believes the size in the stream itself, and makes up whatever pixels are lacking.
        if data.startswith(b"\xff\xd8\xff") and (size := _JPEG_SIZE.search(data)):
            area = int.from_bytes(size["height"]) * int.from_bytes(size["width"])
            if area > max(math.prod(self.piece_shape), HARMLESS_BYTES):
                raise damaged(self.file.path, "a JPEG in it is larger than its strip or tile")
        return np.asarray(_decoder(self.file, self.header_offset)(data, index)[0][0])


def _spans(wanted: slice, size: int) -> list[tuple[int, slice, slice]]:
    """For each piece along one axis: its number, the part of it that is wanted, and where that goes."""
    spans = []
    for number in range(wanted.start // size, -(-wanted.stop // size)):
        edge = number * size
        start, stop = max(wanted.start, edge), min(wanted.stop, edge + size)
        spans.append(
            (number, slice(start - edge, stop - edge), slice(start - wanted.start, stop - wanted.start))
        )
    return spans


@lru_cache(maxsize=64)
def _decoder(file: StoredFile, header_offset: int) -> Callable[[bytes, int], Any]:
    """Kept apart from the frame, which must stay small and picklable."""
    with open_tiff(file.path) as tiff:
        tiff.filehandle.seek(header_offset)
        page = TiffPage(tiff, index=0)
        return partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader)


def check_page(path: Path, page: TiffPage) -> None:
    check_size(path, page.imagelength, page.imagewidth)
    if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1:
        raise InputError(f"{path} does not hold flat frames of real numbers. Export it as an ordinary TIFF.")


def page_layers(file: StoredFile, page: TiffPage | TiffFrame, frames: int = 1) -> list[Layer]:
    """The samples of a page, and of any further `frames` that follow it in the file with no header."""
    key = page.keyframe
    assert key is not None
    assert key.dtype is not None
    separate, _, height, width, samples = key.shaped
    if not (all(page.dataoffsets) and all(page.databytecounts)):
        raise damaged(file.path, "some of its strips or tiles were never written")
    starts, lengths = np.array([page.dataoffsets, page.databytecounts], np.int64)
    if frames > 1 or (key.is_final and (starts[1:] == (starts + lengths)[:-1]).all()):
        stored_as = key.dtype.newbyteorder(key.parent.byteorder)
        offsets = (int(starts[0]) + number * key.nbytes // separate for number in range(frames * separate))
        raw = [RawFrame(file, height, width, samples, stored_as, offset) for offset in offsets]
        return [layer for frame in raw for layer in layers(frame)]

    file.require(int((starts + lengths).max()))
    tall, wide = (key.tilelength, key.tilewidth) if key.is_tiled else (min(key.rowsperstrip, height), width)
    check_piece(file.path, tall * wide * samples * key.dtype.itemsize)
    grid = separate, -(-height // tall), -(-width // wide)
    if len(starts) != np.prod(grid):
        raise damaged(file.path, f"it has {len(starts)} strips or tiles where {np.prod(grid)} are needed")
    pieces = np.stack([np.arange(len(starts)), starts, lengths], axis=-1).reshape(*grid, 3)
    dtype = np.dtype(np.uint8) if key.dtype.kind == "b" else key.dtype
    pieced = [
        PiecedFrame(file, height, width, samples, dtype, (tall, wide), own, key.offset) for own in pieces
    ]
    return [layer for frame in pieced for layer in layers(frame)]
