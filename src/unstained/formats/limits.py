"""The largest images and sheets that are read. A header is checked before anything is allocated."""

from collections.abc import Sequence
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.stored_file import damaged

MAX_SIDE_PX = 100_000
MAX_FRAMES = 100_000
MAX_TILES = 10_000
MAX_PIECE_BYTES = 1_500_000_000
HARMLESS_BYTES = 64 * 2**20
MAX_PIXEL_RATIO = 50_000
"""Even a blank image shrinks less: 8,000 times as a PNG of single bits, and 32,000 times with Zstandard."""
MAX_ROWS = 1_000_000
MAX_EMPTY_CELLS = 10_000_000


def check_size(name: Path | str, height: int, width: int) -> None:
    if min(height, width) < 1 or max(height, width) > MAX_SIDE_PX:
        raise InputError(
            f"{name} declares {width:,} x {height:,} pixels; the limit is 1 to {MAX_SIDE_PX:,} on each side."
        )


def check_frames(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{path} declares {frames:,} frames; the limit is {MAX_FRAMES:,}.")


def check_tiles(name: str, tiles: int) -> None:
    if tiles > MAX_TILES:
        raise InputError(f"{name} has {tiles:,} tiles; the limit is {MAX_TILES:,}.")


def check_held(paths: Sequence[Path], pixel_bytes: int) -> None:
    """Refuse files that are too small to hold the pixels that they declare, however well those pack."""
    size = sum(path.stat().st_size for path in paths)
    if pixel_bytes > max(HARMLESS_BYTES, MAX_PIXEL_RATIO * size):
        raise damaged(paths[0], f"it declares {pixel_bytes / 1e9:,.1f} GB of pixels in {size:,} bytes")


def check_piece(path: Path, size_bytes: int) -> None:
    """Refuse a compressed piece that could only be decoded whole and would not fit in memory."""
    if size_bytes > MAX_PIECE_BYTES:
        raise InputError(
            f"{path} would take {size_bytes / 1e9:,.1f} GB to decode in one piece; the limit is "
            f"{MAX_PIECE_BYTES / 1e9:g} GB. Save it as a tiled TIFF."
        )


def check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")


def check_empty_cells(path: Path, cells: int) -> None:
    """Cells that a file does not store cost it nothing, but each takes memory."""
    if cells > MAX_EMPTY_CELLS:
        raise InputError(
            f"{path} spans {cells:,} empty cells; the limit is {MAX_EMPTY_CELLS:,}. "
            "Delete any stray cell far below or beside the table."
        )
