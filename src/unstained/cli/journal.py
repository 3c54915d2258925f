"""Lets the same command finish a batch of diagnoses that was interrupted."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unstained.errors import InputError
from unstained.formats.atomic import prepare_folder, remove_drafts, write_text
from unstained.report.record import RECORD, read_record
from unstained.report.sources import sha256
from unstained.version import __version__


@dataclass(frozen=True)
class Journal:
    """A file for each specimen that was begun. Once it is finished, the file holds its record's checksum."""

    folder: Path

    @classmethod
    def of(cls, out: Path, model: Path, *choices: object) -> "Journal":
        """Only a command with the same model and choices finds it again."""
        command = hashlib.sha256(ascii((__version__, sha256(model), choices)).encode()).hexdigest()
        return cls(out / f".unfinished-{command[:16]}")

    def claim(self, names: Sequence[str], *, overwrite: bool) -> None:
        """Stop unless each specimen's folder is new, or was begun by this command."""
        others = [name for name in names if not (self.folder / name).exists()]
        prepare_folder(self.folder.parent, others, overwrite=overwrite)

    def earlier(self, name: str) -> Mapping[str, Any] | None:
        """The summary of a finished diagnosis, unless it or the specimen's files have changed since."""
        out, entry = self.folder.parent / name, self.folder / name
        try:
            return read_record(out).verified().summary if entry.read_text() == sha256(out / RECORD) else None
        except (InputError, FileNotFoundError):
            return None

    def begin(self, name: str) -> Path:
        write_text(self.folder / name, "")
        remove_drafts(out := self.folder.parent / name)
        return out

    def finish(self, name: str) -> None:
        write_text(self.folder / name, sha256(self.folder.parent / name / RECORD))

    def close(self) -> None:
        # The rename is one step, so no interruption leaves a journal that has forgotten some folders.
        if self.folder.exists():
            shutil.rmtree(self.folder.rename(self.folder.with_suffix(".closed")))
