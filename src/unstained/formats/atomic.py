"""Writing files so that a crash never leaves half of one under its final name."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unstained.errors import InputError


@contextmanager
def atomic_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path with the same suffixes, and move it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete the hidden files that a killed process was writing in a folder of results."""
    for draft in folder.glob(f".{'[0-9a-f]' * 8}.*"):
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def refuse_to_replace(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Stop, before any work, if results would be lost."""
    existing = [str(path) for path in paths if path.exists()]
    if existing and not overwrite:
        raise InputError(
            f"Not replacing {', '.join(existing)}. Choose another place, or ask for it with --overwrite."
        )


def prepare_folder(folder: Path, names: Iterable[str], *, overwrite: bool) -> None:
    """Find out now, not after an hour's work, whether the results can be written there."""
    refuse_to_replace([folder / name for name in names], overwrite=overwrite)
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write in {folder}: {nearest} is not a folder that can be written to.")
