"""`export` and `send`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from unstained.cli import flags
from unstained.cli.output import BAD_INPUT, DONE, SOME_FAILED, warn
from unstained.errors import InputError
from unstained.formats.atomic import refuse_to_replace

_DICOM, _SLICER = Group("For DICOM", sort_key=1), Group("For Slicer", sort_key=2)
DicomText = Annotated[str, Parameter(group=_DICOM)]


def export(
    diagnosis: Path,
    /,
    *,
    to: Literal["dicom", "qupath", "slicer"],
    out: flags.Out,
    source: list[Path] | None = None,
    overwrite: flags.Overwrite = False,
    patient_id: DicomText = "",
    patient_name: DicomText = "",
    birth_date: DicomText = "",
    sex: DicomText = "",
    issuer: DicomText = "",
    accession: DicomText = "",
    study_uid: DicomText = "",
    name: DicomText = "",
    jpeg: Annotated[bool, Parameter(group=_DICOM)] = False,
    positions: Annotated[Path | None, Parameter(group=_SLICER)] = None,
    coordinates: Annotated[str, Parameter(group=_SLICER)] = "",
) -> int:
    """Write a diagnosis for a PACS, QuPath or 3D Slicer.

    Args:
        diagnosis: A specimen's folder from `diagnose --out`. For Slicer, the folder of a case's specimens.
        to: dicom writes a folder; qupath a folder or a .geojson file; slicer a .mrk.json file.
        source: Where the specimen is now, if it has moved.
        patient_id: Needed for sending, unless the source is DICOM and has one.
        patient_name: As FAMILY^GIVEN.
        birth_date: As YYYY-MM-DD.
        sex: M, F or O.
        issuer: Who issued the patient ID.
        accession: The order's accession number.
        study_uid: Join this study rather than start one.
        name: The specimen's name. By default, its folder's.
        jpeg: Make the slide several times smaller, with some loss.
        positions: A sheet of specimen, x, y and z in mm. By default, positions.csv in the case's folder.
        coordinates: LPS or RAS, unless the sheet has a column of that name.
    """
    if to == "slicer":
        return _to_slicer(diagnosis, out, positions or diagnosis / "positions.csv", coordinates, overwrite)
    if to == "qupath":
        from unstained.export.qupath import export_qupath

        paths = export_qupath(diagnosis, out, moved_to=source or (), overwrite=overwrite)
    else:
        require_dicom_extra()
        from pydicom import dcmread

        from unstained.export.dicom import export_dicom
        from unstained.export.patient import Details

        details = Details(patient_id, patient_name, birth_date, sex, issuer, accession, study_uid)
        paths = export_dicom(
            diagnosis, out, details, name=name, jpeg=jpeg, moved_to=source or (), overwrite=overwrite
        )
        if not dcmread(paths[0], stop_before_pixels=True).PatientID:
            warn("These files have no patient ID, so `send` will refuse them. Give one with --patient-id.")
    print(*paths, sep="\n")
    return DONE


def _to_slicer(case: Path, out: Path, positions: Path, coordinates: str, overwrite: bool) -> int:
    from unstained.export.positions import read_biopsies
    from unstained.export.slicer import markups
    from unstained.formats.tables import write_json

    if not positions.exists():
        raise InputError(f"There is no {positions}. Give --positions, a sheet of specimen, x, y and z in mm.")
    path = out if out.suffix.lower() == ".json" else out / "biopsies.mrk.json"
    refuse_to_replace([path], overwrite=overwrite)
    biopsies, system, unplaced = read_biopsies(case, positions, coordinates)
    write_json(path, markups(biopsies, system))
    print(path)
    if unplaced:
        warn(f"Left out, as the sheet gives them no position: {', '.join(unplaced)}.")
    return SOME_FAILED if unplaced else DONE


def send(folder: Path, /, *, to: str, calling_title: str = "UNSTAINED", timeout: float = 30) -> int:
    """Store exported DICOM files on a PACS. Sending again makes no duplicates.

    Args:
        folder: What `export --to dicom` wrote.
        to: The PACS, as AET@HOST:PORT.
        calling_title: Our own AE title, by which the PACS knows us.
        timeout: Seconds to wait for an answer.
    """
    require_dicom_extra()
    from unstained.export import pacs

    if not 0 < timeout <= 3600:
        raise InputError("The timeout must be a positive number of seconds, up to 3600.")
    receipts = pacs.send(folder, pacs.Address.parse(to), calling_title=calling_title, timeout_s=timeout)
    for receipt in receipts:
        print(f"{receipt.path}: {receipt.message or 'stored'}")
    stored = [receipt.stored for receipt in receipts]
    (print if all(stored) else warn)(pacs.account(receipts))
    return DONE if all(stored) else SOME_FAILED if any(stored) else BAD_INPUT


def require_dicom_extra() -> None:
    if not (find_spec("pydicom") and find_spec("pynetdicom")):
        raise InputError("DICOM needs an extra: pip install 'unstained[dicom]'.")
