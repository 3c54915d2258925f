"""Files whose pixels are read long after they were opened, with no handle kept in between."""

import os
import struct
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from unstained.errors import InputError

CACHE_BYTES = 128 * 2**20
_PIECES_OF_ONE_PLANE = 4

# Decoders trust the structure of what they parse, so damage surfaces as nearly any built-in error.
DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def damaged(path: Path, detail: object) -> InputError:
    return InputError(f"{path} is damaged or incomplete ({detail}). Copy or export it again.")


def some_of(names: Sequence[object]) -> str:
    """The first few of many names, for a message."""
    return ", ".join(map(str, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


@contextmanager
def decoding(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Report whatever goes wrong while `path` is parsed as an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    except MemoryError as error:
        raise InputError(
            f"{path} asks for more memory than is free. It is damaged, or too large for this computer."
        ) from error
    except DAMAGE + also as error:
        raise damaged(path, error) from error


class StoredFile:
    """A file as it was when its header was read. Its offsets mean nothing once it has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        status = path.stat()
        self.size = status.st_size
        self._modified_ns = status.st_mtime_ns

    def require(self, end: int) -> None:
        if end > self.size:
            raise damaged(self.path, f"its pixels end at byte {end:,}, but it has only {self.size:,}")

    @contextmanager
    def open(self) -> Iterator[FileIO]:
        with decoding(self.path), FileIO(self.path) as handle:
            status = os.fstat(handle.fileno())
            if (status.st_size, status.st_mtime_ns) != (self.size, self._modified_ns):
                raise InputError(f"{self.path} changed while it was being read. Is it still being written?")
            yield handle

    def decoded(self, piece: int, decode: Callable[[FileIO], NDArray[Any]]) -> NDArray[Any]:
        """A compressed piece of this file, decoded once for all the neighbouring regions that need it."""
        pixels = _recent.get((self, piece))
        if pixels is None:
            with self.open() as handle:
                pixels = decode(handle)
            _recent.put((self, piece), pixels)
        return pixels


class _RecentPieces:
    """One budget for all files, so that a cohort of thousands holds no more than a single image does."""

    def __init__(self) -> None:
        self._pieces: OrderedDict[tuple[StoredFile, int], NDArray[Any]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: tuple[StoredFile, int]) -> NDArray[Any] | None:
        with self._lock:
            if key in self._pieces:
                self._pieces.move_to_end(key)
            return self._pieces.get(key)

    def put(self, key: tuple[StoredFile, int], pixels: NDArray[Any]) -> None:
        with self._lock:
            if key not in self._pieces:
                self._pieces[key] = pixels
                self._bytes += pixels.nbytes
            while self._bytes > CACHE_BYTES:
                oldest = next(iter(self._pieces))
                # Channels that each exceed the budget would otherwise be decoded again for every region.
                if oldest[0] is key[0] and len(self._pieces) <= _PIECES_OF_ONE_PLANE:
                    break
                self._bytes -= self._pieces.pop(oldest).nbytes


_recent = _RecentPieces()
