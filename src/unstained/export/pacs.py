"""Stores DICOM files on a PACS (C-STORE), and says what became of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import dcmread
from pydicom.dataset import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from unstained.errors import InputError
from unstained.formats.listing import files_under
from unstained.formats.stored_file import damaged

CALLING_TITLE = "UNSTAINED"
TIMEOUT_S = 30.0
_SLOWEST_BYTES_PER_S = 1e6
_TITLE = re.compile(r"[ -\[\]-~]{1,16}")

# Send a file's own bytes, without decoding and encoding a slide of gigabytes.
_config.STORE_SEND_CHUNKED_DATASET = True


@dataclass(frozen=True)
class Address:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = re.fullmatch(r"(.+)@(?:\[([\w:.%]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
        if not found or not 0 < int(found[4]) < 65536:
            raise InputError(
                f"Write the PACS as AET@HOST:PORT, such as ARCHIVE@localhost:4242, not {text!r}."
            )
        return cls(_title(found[1]), found[2] or found[3], int(found[4]))

    def __str__(self) -> str:
        return f"{self.title}@{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Receipt:
    """`stored` is true only if the PACS said so. `message` is its warning or refusal, if there was one."""

    path: Path
    stored: bool
    message: str = ""


def send(
    folder: Path, to: Address, *, calling_title: str = CALLING_TITLE, timeout_s: float = TIMEOUT_S
) -> list[Receipt]:
    """Send every DICOM file in `folder`. Each keeps its UID, so sending again makes no duplicates."""
    headers = _headers(folder)
    entity = AE(_title(calling_title))
    entity.connection_timeout = entity.acse_timeout = timeout_s
    entity.network_timeout = None  # It counts only what is received, so it would cut a long upload short.
    for sop_class, syntax in dict.fromkeys(kind for header in headers.values() for kind in _kinds(header)):
        entity.add_requested_context(sop_class, syntax)
    association = _associate(entity, to, timeout_s)
    try:
        return [_store(association, path, header, timeout_s) for path, header in headers.items()]
    finally:
        association.release()


def account(receipts: Sequence[Receipt]) -> str:
    stored = [receipt for receipt in receipts if receipt.stored]
    warned = sum(bool(receipt.message) for receipt in stored)
    sentence = f"The PACS stored {len(stored)} of {len(receipts)} objects"
    sentence += f", {warned} of them with a warning." if warned else "."
    return sentence + " The study is incomplete there: sending it again is safe." * (
        0 < len(stored) < len(receipts)
    )


def _title(text: str) -> str:
    if not _TITLE.fullmatch(text.strip()):
        raise InputError(f"An AE title has 1 to 16 ASCII characters and no backslash, unlike {text!r}.")
    return text.strip()


def _headers(folder: Path) -> dict[Path, Dataset]:
    """All are checked before any is sent. Summaries go first, as they hold the finding, then the smallest."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist.")
    found = files_under(folder) if folder.is_dir() else [folder]
    found = [path for path in found if path.name != "DICOMDIR"]
    paths = [path for path in found if path.suffix.lower() == ".dcm" or is_dicom(path)]
    if not paths:
        raise InputError(f"{folder} holds no DICOM files. `export --to dicom` writes them.")
    headers = {path: _header(path) for path in paths}
    return dict(
        sorted(headers.items(), key=lambda one: (one[1].get("Modality") == "SM", one[0].stat().st_size))
    )


def _header(path: Path) -> Dataset:
    if not is_dicom(path):
        raise damaged(path, "it is not DICOM")
    try:
        header = dcmread(path, defer_size=4096)
    except (EOFError, OSError, ValueError) as error:
        raise damaged(path, str(error)) from error
    if not (
        header.get("SOPClassUID") and header.get("SOPInstanceUID") and "TransferSyntaxUID" in header.file_meta
    ):
        raise damaged(path, "it does not say what it holds")
    if "Rows" in header:
        pixels = header.get_item("PixelData", keep_deferred=True)
        length = 0 if header.file_meta.TransferSyntaxUID.is_compressed else getattr(pixels, "length", 0)
        if pixels is None or getattr(pixels, "value_tell", 0) + length > path.stat().st_size:
            raise damaged(path, "its pixels are cut short")
    if not header.get("PatientID"):
        raise InputError(
            f"{path} has no patient ID, and a PACS may file it with other unnamed patients. "
            "Nothing was sent. Export it again with --patient-id."
        )
    return header


def _kinds(header: Dataset) -> list[tuple[UID, UID]]:
    """The forms in which an object can be sent: its own, and the one that every PACS must know."""
    syntax = header.file_meta.TransferSyntaxUID
    syntaxes = [syntax, ImplicitVRLittleEndian] if syntax == ExplicitVRLittleEndian else [syntax]
    return [(header.SOPClassUID, one) for one in syntaxes]


def _associate(entity: AE, to: Address, timeout_s: float) -> Association:
    connected = []

    def opened(event: evt.Event) -> None:
        connected.append(True)
        # Otherwise a PACS that stops reading would block the upload for ever.
        event.assoc.dul.socket.socket.settimeout(timeout_s)  # type: ignore[union-attr]

    try:
        association = entity.associate(
            to.host, to.port, ae_title=to.title, evt_handlers=[(evt.EVT_CONN_OPEN, opened)]
        )
    except OSError as error:
        raise InputError(f"Cannot reach the PACS {to}: {error}. Nothing was sent.") from error
    if association.is_established:
        return association
    if association.is_rejected:
        reason = getattr(association.acceptor.primitive, "reason_str", "")
        problem = (
            f"refused the connection from {entity.ae_title} ({reason}). Ask for that AE title to be allowed"
        )
    elif association.rejected_contexts:
        kinds = sorted(
            {str(one.abstract_syntax and one.abstract_syntax.name) for one in association.rejected_contexts}
        )
        problem = f"accepts none of these objects from {entity.ae_title} ({'; '.join(kinds)})"
    elif connected:
        problem = f"broke off, or gave no DICOM answer in {timeout_s:g} s. Check the port and the AE titles"
    else:
        problem = "cannot be reached. Check that it is running, and its host and port"
    raise InputError(f"The PACS {to} {problem}. Nothing was sent.")


def _store(association: Association, path: Path, header: Dataset, timeout_s: float) -> Receipt:
    if not association.is_established:
        return Receipt(path, False, "not sent, as the PACS had ended the connection")
    accepted = {(one.abstract_syntax, one.transfer_syntax[0]) for one in association.accepted_contexts}
    kinds = _kinds(header)
    if accepted.isdisjoint(kinds):
        return Receipt(
            path, False, f"refused: the PACS does not accept {kinds[0][0].name} as {kinds[0][1].name}"
        )
    association.dimse_timeout = timeout_s + path.stat().st_size / _SLOWEST_BYTES_PER_S
    answer = association.send_c_store(path if kinds[0] in accepted else dcmread(path))
    if "Status" not in answer:
        association.abort()
        return Receipt(path, False, "not confirmed: the PACS ended the connection or did not answer")
    category = code_to_category(answer.Status)
    if category == STATUS_SUCCESS:
        return Receipt(path, True)
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(answer.Status, ("", "a status that DICOM does not define"))[1]
    words = "; ".join(filter(None, [f"{meaning} (status {answer.Status:04X})", answer.get("ErrorComment")]))
    stored = category == STATUS_WARNING
    return Receipt(path, stored, f"{'stored with a warning' if stored else 'refused'}: {words}")
