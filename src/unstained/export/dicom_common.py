"""What all of one specimen's DICOM objects share: patient, study, specimen, equipment and UIDs."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage

from unstained.export.statement import Statement
from unstained.report.record import Record
from unstained.version import __version__

_NAMESPACE = uuid.UUID("6b0f4a52-91c7-4e0b-8d35-3f2a7c19e4d8")
_EMPTY_IF_UNKNOWN = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex",
    "AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName",
)  # fmt: skip


def uid_of(*content: object) -> str:
    """The same content always has the same UID, by which a PACS knows what it already holds."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, repr(content)).int}"


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def short_text(text: str) -> str:
    """Text for an attribute of 64 bytes."""
    line = "".join(letter if letter.isprintable() else " " for letter in text.replace("\\", "/"))
    return line.encode()[:64].decode(errors="ignore").strip()


@dataclass(frozen=True, eq=False)
class Context:
    record: Record
    identity: Mapping[str, str]
    name: str
    """What the specimen is called."""

    @property
    def statement(self) -> Statement:
        return Statement(self.record.summary, self.record.phantom_specimen)

    @property
    def acquired(self) -> str:
        """A slide must have this time. Without a source DICOM, it is when the instrument wrote its files."""
        known = self.identity
        date = known.get("AcquisitionDate")
        date_and_time = date and date + known.get("AcquisitionTime", "")
        return known.get("AcquisitionDateTime") or date_and_time or f"{self._written_at:%Y%m%d%H%M%S%z}"

    def uid(self, *part: object) -> str:
        return uid_of(self.record.checksum, sorted(self.identity.items()), self.name, __version__, *part)

    def dataset(self, sop_class: str, series: str, number: int, instance: int, description: str) -> Dataset:
        """An object of the series whose UID is `series`, with all but its own modules filled in."""
        statement, diagnosed = self.statement, self.record.diagnosed_at
        dataset = item(
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=sop_class,
            SOPInstanceUID=uid_of(series, instance),
            SeriesInstanceUID=series,
            SeriesNumber=number,
            SeriesDescription=short_text(f"{statement.headline} - {description}"),
            SeriesDate=f"{diagnosed:%Y%m%d}",
            SeriesTime=f"{diagnosed:%H%M%S}",
            InstanceNumber=instance,
            ContentDate=f"{diagnosed:%Y%m%d}",
            ContentTime=f"{diagnosed:%H%M%S}",
            ImageComments=str(statement).replace("\\", "/")[:4000],
            Manufacturer="Unstained",
            ManufacturerModelName="Unstained (research use only)",
            DeviceSerialNumber="not applicable",
            SoftwareVersions=__version__,
            **self._patient_and_study(),
            **self._specimen(),
        )
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        return dataset

    def secondary_capture(self, rgb: NDArray[np.uint8]) -> Dataset:
        """The summary picture, as the one kind of object that every PACS viewer shows."""
        dataset = self.dataset(SecondaryCaptureImageStorage, self.uid("summary"), 1, 1, "research summary")
        dataset.update(
            item(
                **rgb_pixels(*rgb.shape[:2]),
                Modality="OT",
                ConversionType="SYN",
                ImageType=["DERIVED", "SECONDARY"],
                PatientOrientation="",
                BurnedInAnnotation="YES",
                PixelData=rgb.tobytes(),
            )
        )
        return dataset

    @property
    def _written_at(self) -> datetime:
        return max(datetime.fromisoformat(source.written_at) for source in self.record.sources)

    @property
    def _data(self) -> list[str]:
        return sorted(checksum for source in self.record.sources for checksum in source.sha256.values())

    def _patient_and_study(self) -> dict[str, str]:
        known = {key: value for key, value in self.identity.items() if not key.startswith("Acquisition")}
        if "StudyInstanceUID" not in known:
            # A study belongs to the specimen, so a second diagnosis of it joins the first.
            written, mark = self._written_at, self.statement.phantom_mark
            known = {
                "StudyInstanceUID": uid_of("study", sorted(known.items()), self._data, self.name, mark),
                "StudyDate": f"{written:%Y%m%d}",
                "StudyTime": f"{written:%H%M%S}",
                "StudyDescription": short_text(
                    f"{mark} Research {self.record.recipe.modality.upper()}: {self.name}"
                ),
            } | known
        phantom = {"QualityControlSubject": "YES"} if self.record.phantom_specimen else {}
        return dict.fromkeys(_EMPTY_IF_UNKNOWN, "") | known | phantom

    def _specimen(self) -> dict[str, Any]:
        specimen = item(
            SpecimenIdentifier=short_text(self.name),
            SpecimenUID=uid_of("specimen", self.identity.get("PatientID"), self._data),
            IssuerOfTheSpecimenIdentifierSequence=[],
            SpecimenPreparationSequence=[],
        )
        return {
            "ContainerIdentifier": short_text(self.name),
            "IssuerOfTheContainerIdentifierSequence": [],
            "ContainerTypeCodeSequence": [],
            "SpecimenDescriptionSequence": [specimen],
        }


def rgb_pixels(rows: int, columns: int) -> dict[str, Any]:
    return {
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "RGB",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
    }
