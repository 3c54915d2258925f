"""The pictures that carry a finding into a PACS: the summary, and a slide's label."""

from collections.abc import Sequence

import numpy as np
from PIL import Image as Pictures
from PIL import ImageDraw

from unstained.export.dicom_common import Context
from unstained.export.statement import COLOURS, Statement
from unstained.imaging.contact_sheet import Rgb, font_of
from unstained.imaging.overlay import Overlay
from unstained.report.maps import beside_its_map

_LEAST_WIDTH_PX = 1400
_LABEL_WIDTH_PX = 640
_BLACK, _WHITE, _AMBER, _GREY = (0, 0, 0), (255, 255, 255), (255, 214, 102), (80, 80, 80)
Colour = tuple[int, int, int]


def summary_picture(context: Context, overlay: Overlay | None) -> Rgb:
    record, statement = context.record, context.statement
    figure = _figure(overlay, mapped=bool(record.maps)) if overlay else np.zeros((0, 0, 3), np.uint8)
    width = max(_LEAST_WIDTH_PX, figure.shape[1] + figure.shape[1] % 2)
    margin = width - figure.shape[1]
    patient = context.identity.get("PatientID", "not given")
    model = [
        f"Model: {record.recipe.modality.upper()}, {record.recipe.name} recipe, {record.scorer_sha256[:12]}. "
        + record.validation,
        *(warning for warning in record.warnings if warning not in statement.notices),
    ]
    heading = f"Patient ID: {patient}    Specimen: {context.name}    {record.diagnosed_at:%Y-%m-%d %H:%M %z}"
    return np.concatenate(
        [
            _text([heading], width, 28),
            _banner(statement, width, 64),
            _text(statement.details, width, 26),
            np.pad(figure, ((0, 0), (margin // 2, margin - margin // 2), (0, 0)), constant_values=255),
            _text(model, width, 20, ink=_GREY),
        ]
    )


def label_picture(context: Context) -> Rgb:
    return np.concatenate(
        [_text([context.name], _LABEL_WIDTH_PX, 32), _banner(context.statement, _LABEL_WIDTH_PX, 48)]
    )


def _banner(statement: Statement, width: int, size_px: int) -> Rgb:
    """The words carry the meaning, since many PACS screens are grey."""
    ink = _WHITE if statement.is_definite else _BLACK
    return np.concatenate(
        [
            _text([statement.headline], width, size_px, ink, COLOURS[statement.finding]),
            _text(statement.notices, width, size_px * 7 // 16, _AMBER, _BLACK),
        ]
    )


def _figure(overlay: Overlay, *, mapped: bool) -> Rgb:
    if not mapped:
        return overlay.tissue
    return beside_its_map(overlay, [f"The map shows the evidence; the finding is above. {overlay.note}"])


def _text(
    paragraphs: Sequence[str], width: int, size_px: int, ink: Colour = _BLACK, paper: Colour = _WHITE
) -> Rgb:
    font, margin, pitch = font_of(size_px), 14, round(1.35 * size_px)
    lines: list[str] = []
    for paragraph in paragraphs:
        lines.append("")
        for word in paragraph.split(" "):
            if lines[-1] and font.getlength(lines[-1] + word) > width - 2 * margin:
                lines.append("")
            lines[-1] += f"{word} "
    strip = Pictures.new("RGB", (width, len(lines) * pitch + 2 * margin), paper)
    for row, line in enumerate(lines):
        ImageDraw.Draw(strip).text((margin, margin + (row + 0.5) * pitch), line, ink, font, anchor="lm")
    return np.asarray(strip)
