"""Opens zip archives, and limits how far they and other packed files may unpack."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from unstained.errors import InputError

MAX_RATIO = 200
"""Spectra, workbooks and models shrink up to twentyfold, and a map that is mostly zeros a hundredfold."""
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error)


def most_unpacked_bytes(path: Path) -> int:
    return MAX_RATIO * path.stat().st_size + 2**20


def members(path: Path, limit_bytes: int) -> Iterator[tuple[str, bytes]]:
    """The name and content of each member. None is unpacked further than the archive declares."""
    with zipfile.ZipFile(path) as archive:
        listed = archive.infolist()
        size = sum(member.file_size for member in listed)
        if size > min(limit_bytes, most_unpacked_bytes(path)):
            raise InputError(
                f"{path} unpacks to {size / 2**20:,.0f} MiB, which is more than the limit of "
                f"{limit_bytes / 2**30:g} GiB or {MAX_RATIO} times its own size."
            )
        for member in listed:
            # With any other method, zipfile cannot stop at a given size.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(f"{member.filename} is not packed with Deflate")
            with archive.open(member) as content:
                yield member.filename, content.read(member.file_size)
