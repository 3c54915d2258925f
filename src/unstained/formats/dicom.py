"""Single-frame DICOM images, such as the strips of an Invenio NIO."""

import zlib
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from io import BytesIO, FileIO
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.archive import MAX_RATIO, most_unpacked_bytes
from unstained.formats.frames import PackedFrame, RawFrame, layers
from unstained.formats.image_file import ImageFile, picture_file
from unstained.formats.limits import HARMLESS_BYTES, check_held, check_size
from unstained.formats.pixel_size import spacing_um
from unstained.formats.stored_file import StoredFile, damaged, decoding

_META_GROUP = 2


def read(path: Path) -> list[ImageFile]:
    if find_spec("pydicom") is None:
        raise InputError(f"{path} is DICOM, which needs an extra: pip install 'unstained[dicom]'.")
    from pydicom import dcmread
    from pydicom.errors import BytesLengthException, InvalidDicomError

    with decoding(path, BytesLengthException, InvalidDicomError, zlib.error):
        _check_deflated(path)
        header = dcmread(path, defer_size=1024)
        if "PixelData" not in header:
            raise damaged(path, "it has no pixels")
        frames = int(header.get("NumberOfFrames") or 1)
        # A colour mosaic in tiles may lie among a scan's strips, where it is passed over unread.
        if frames > 1 and header.SamplesPerPixel == 1:
            raise InputError(f"{path} has several frames. Only DICOM files of one frame are read.")
        check_size(path, header.Rows, header.Columns)
        check_held([path], frames * header.Rows * header.Columns * header.SamplesPerPixel)
        spacing_mm = header.get("PixelSpacing") or header.get("ImagerPixelSpacing") or (0, 0)
        spacing = spacing_um(float(spacing_mm[0]), float(spacing_mm[1]), "mm")
        file = picture_file(path, layers(_frame(StoredFile(path), header)), spacing)
        return [replace(file, phantom=header.get("QualityControlSubject") == "YES")]


def _check_deflated(path: Path) -> None:
    """pydicom unpacks the whole of a deflated file before it reads any of its header."""
    from pydicom import uid
    from pydicom.filereader import read_dataset, read_preamble

    with path.open("rb") as handle:
        read_preamble(handle, force=False)
        meta = read_dataset(handle, False, True, stop_when=lambda tag, *_: tag.group != _META_GROUP)
        if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
            return
        unpack, most = zlib.decompressobj(-zlib.MAX_WBITS).decompress, most_unpacked_bytes(path)
        sizes = accumulate(len(unpack(piece)) for piece in iter(partial(handle.read, 4096), b""))
        if any(size > max(most, HARMLESS_BYTES) for size in sizes):
            raise InputError(f"{path} unpacks to more than the limit of {MAX_RATIO} times its own size.")


def _frame(file: StoredFile, header: Any) -> RawFrame | PackedFrame:
    dtype = np.dtype(f"<{'i' if header.PixelRepresentation else 'u'}{header.BitsAllocated // 8}")
    layout = file, header.Rows, header.Columns, header.SamplesPerPixel, dtype
    syntax = header.file_meta.TransferSyntaxUID
    is_plain = syntax.is_little_endian and not (syntax.is_compressed or syntax.is_deflated)
    # Colour may be stored by plane or as YCbCr, and a short signed value needs its sign extended.
    if is_plain and header.SamplesPerPixel == 1 and not header.PixelRepresentation:
        pixels = header.get_item("PixelData", keep_deferred=True)
        # Some writers pad the pixels, but none by a whole frame.
        if pixels.length // (header.Rows * header.Columns * dtype.itemsize) != 1:
            raise damaged(file.path, "its pixels do not match its header")
        return RawFrame(*layout, pixels.value_tell)
    return PackedFrame(*layout, _decode)


def _decode(handle: FileIO) -> NDArray[Any]:
    from pydicom import dcmread

    return dcmread(BytesIO(handle.readall())).pixel_array
