"""Chooses a reader by a file's content, whatever it is called."""

import gzip
import io
import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from unstained.errors import InputError
from unstained.formats.archive import MAX_RATIO, most_unpacked_bytes
from unstained.formats.listing import SPECTRA_SUFFIXES, is_note, without_results
from unstained.formats.spectra.binary import Binary
from unstained.formats.spectra.exports import read_export
from unstained.formats.spectra.jcamp import is_jcamp, read_jcamp
from unstained.formats.spectra.labspec_xml import read_labspec_xml
from unstained.formats.spectra.shift import as_raman, axis_unit
from unstained.formats.spectra.spc import is_spc, read_spc
from unstained.formats.spectra.spe import is_spe, read_spe
from unstained.formats.spectra.stored import (
    CUT_SHORT,
    EXPORT,
    MAX_FILE_BYTES,
    SpectraFile,
    check_axis_size,
    check_counts,
)
from unstained.formats.spectra.table import STARTS_WITH_NUMBER
from unstained.formats.spectra.wdf import is_wdf, read_wdf
from unstained.formats.text import encoding_of
from unstained.specimen import LASERS_NM, Spectra, is_axis

START_BYTES = 2**15
MAX_LINE_CHARACTERS = 2**26
_UNREAD = {
    b"LabSpec": "is in LabSpec's own format. In LabSpec, use Save As and choose text (.txt) or XML.",
    b"NGSNextGen": "is in LabSpec 5's own format. In LabSpec, use Save As and choose text (.txt).",
    b"WIT_": "is a WITec project. In WITec Project, export each data object as an ASCII table, or as SPC.",
    b"Spectral Data File": "is in OMNIC's own format. In OMNIC, save it as CSV, SPC or JCAMP-DX.",
    b"\n\n\xfe\xfe": "is in OPUS's own format. In OPUS, save it as a data point table or JCAMP-DX.",
    b"Andor Technology": "is in Solis's own format. In Solis, export it as ASCII or SPC.",
}


def read_spectra(path: Path, laser_nm: float | None = None) -> Spectra:
    file = read_spectra_file(path)
    with _naming(path):
        spectra = as_raman(file, laser_nm)
    if spectra.missing:
        logging.getLogger(__name__).warning(
            "%s: the acquisition was interrupted. Its %d finished spectra were read.", path, len(spectra)
        )
    return spectra


def read_spectra_file(path: Path) -> SpectraFile:
    with _naming(path):
        file = _read(path)
        check_counts(len(file.intensities) + file.missing, len(file.axis))
        if not is_axis(file.axis):
            raise InputError(f"its axis does not rise or fall throughout, as Raman shifts do. {EXPORT}")
        check_axis_size(file.axis)
        if file.axis_unit is None and file.axis[0] in (0, 1) and (np.diff(file.axis) == 1).all():
            raise InputError(f"its axis counts pixels or rows, and is not headed as Raman shift. {EXPORT}")
        if not all((np.abs(values) < 1e15).all() for values in file.positions.values()):
            raise InputError("some of its positions are not numbers, so it is damaged.")
    has_laser = file.laser_nm is not None and LASERS_NM[0] <= file.laser_nm <= LASERS_NM[1]
    return file if has_laser else replace(file, laser_nm=None)


def describe_spectra(path: Path, laser_nm: float | None = None) -> dict[str, Any]:
    file = read_spectra_file(path)
    return {
        "format": file.format,
        "count": len(file.intensities),
        "points": len(file.axis),
        "axis_min": float(file.axis.min()),
        "axis_max": float(file.axis.max()),
        "axis_unit": axis_unit(file, laser_nm),
        "laser_nm": laser_nm or file.laser_nm,
        "positions": {name: [float(one.min()), float(one.max())] for name, one in file.positions.items()},
        "interrupted": bool(file.missing),
        "missing": file.missing,
        "phantom": file.phantom,
    }


def spectra_files(folder: Path) -> list[Path]:
    """The files that are meant as spectra, at any depth, leaving out notes and folders of our own results."""
    found = []
    for child in without_results(folder):
        if child.is_dir():
            found += spectra_files(child)
        elif not is_note(child) and is_spectra(child):
            found.append(child)
    return found


def is_spectra(path: Path) -> bool:
    """Whether a file is meant as spectra. A damaged one counts by its suffix, lest it be passed over."""
    if path.suffix.lower() in SPECTRA_SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    if _binary_reader(start) or start.startswith(tuple(_UNREAD)) or b"<LSX_Data" in start[:500]:
        return True
    text = _decoded(start)[1]
    rows = [line for line in text.splitlines() if STARTS_WITH_NUMBER.match(line)]
    numeric = sum(not line.strip('0123456789.,;+-eE|" \t') for line in rows)
    return is_jcamp(text) or numeric >= min(30, max(text.count("\n"), 2))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        # Damaged bytes make wild numbers. They are refused by the checks that follow, not by warnings.
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: {CUT_SHORT}") from error
    except MemoryError as error:
        raise InputError(f"{path}: it needs more memory than is free.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: its text is damaged. {EXPORT}") from error


def _read(path: Path) -> SpectraFile:
    size = path.stat().st_size
    if not 0 < size <= MAX_FILE_BYTES:
        raise InputError(
            f"it is over the limit of {MAX_FILE_BYTES // 2**30} GiB." if size else "it is empty."
        )
    with path.open("rb") as file:
        start = file.read(START_BYTES)
        file.seek(0)
        if reader := _binary_reader(start):
            return reader(Binary(np.fromfile(file, np.uint8)))
        if b"<LSX_Data" in start[:500]:
            return read_labspec_xml(file.read())
        if start.startswith(b"\x1f\x8b"):
            return _read_text(_unzipped(file, min(MAX_FILE_BYTES, most_unpacked_bytes(path))))
        return _read_text(file)


def _unzipped(file: BinaryIO, most_bytes: int) -> BinaryIO:
    """It is measured first, since unpacking is far quicker than parsing, and its stated size may be wrong."""
    text = gzip.GzipFile(fileobj=file)
    if text.seek(most_bytes + 1) > most_bytes:
        raise InputError(
            f"it unpacks to more than the limit of {MAX_FILE_BYTES // 2**30} GiB "
            f"or {MAX_RATIO} times its own size."
        )
    text.seek(0)
    return cast(BinaryIO, text)


def _binary_reader(start: bytes) -> Callable[[Binary], SpectraFile] | None:
    readers = ((is_wdf, read_wdf), (is_spe, read_spe), (is_spc, read_spc))
    return next((read for fits, read in readers if fits(start)), None)


def _decoded(start: bytes) -> tuple[str | None, str]:
    """The encoding and the text of a file's first bytes, less any character that was cut in two."""
    if len(start) == START_BYTES and b"\0" not in start:
        start = start.rstrip(bytes(range(128, 256)))
    encoding = encoding_of(start)
    return encoding, start.decode(encoding, "replace") if encoding else ""


def _read_text(file: BinaryIO) -> SpectraFile:
    start = file.read(START_BYTES)
    for signature, advice in _UNREAD.items():
        if start.startswith(signature) and b"\0" in start:
            raise InputError(f"it {advice}")
    encoding, text = _decoded(start)
    if encoding is None or "\0" in text:
        raise InputError(f"it is not text, nor in a format that is read. {EXPORT}")
    file.seek(0)
    with io.TextIOWrapper(file, encoding, "replace") as stream:
        lines = _lines(stream)
        return read_jcamp("".join(lines)) if is_jcamp(text.lstrip("\ufeff")) else read_export(lines, text)


def _lines(stream: io.TextIOWrapper) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError("it has a far longer line than any spectra need.")
        yield line.lstrip("\ufeff")
