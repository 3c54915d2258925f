"""`serve`."""

import math
import shutil
import webbrowser
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from unstained.cli import flags
from unstained.cli.access import AccessFlags
from unstained.cli.hospital import require_dicom_extra
from unstained.cli.output import warn
from unstained.errors import InputError

RECORD = ".unstained"
QUIET_S = 10.0
_LOOPBACK = AccessFlags()


def serve(
    folder: Path,
    /,
    *,
    model: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    quiet: float = QUIET_S,
    record: Path | None = None,
    pixel_size: flags.PixelSize = None,
    laser: flags.Laser = None,
    calibration: flags.Calibration = None,
    pacs: str | None = None,
    open_browser: Annotated[bool, Parameter(name="--open")] = False,
    where: AccessFlags = _LOOPBACK,
) -> None:
    """Run the theatre console: watch a folder, and show each new specimen's verdict in a browser.

    Args:
        folder: Where instruments write, as FOLDER/case/specimen.
        model: Model files. With none, the console is a viewer.
        quiet: Seconds without a change after which a specimen is complete. Make it longer than any pause.
        record: Where to keep the record and uploads. By default, FOLDER/.unstained.
        pacs: Offer to send specimens to this PACS, given as AET@HOST:PORT.
        open_browser: Open the console in the browser.
    """
    access, record = where.access(), record or folder / RECORD
    _check(folder, record, quiet, pixel_size, calibration)
    address = None
    if pacs is not None:
        require_dicom_extra()
        from unstained.export.pacs import Address

        address = Address.parse(pacs)

    from unstained.diagnosis import PHANTOM_NOTICE
    from unstained.web import server
    from unstained.web.console.intake import Intake
    from unstained.web.console.models import Models
    from unstained.web.console.pages.routes import add_routes
    from unstained.web.console.record import Record

    kept = Record(record)
    models = Models(model or [], record / "models")
    for one in models.serving:
        warn(f"Model {one.name} is ready. {PHANTOM_NOTICE * one.model.phantom}".strip())
    given = {
        "pixel_size_um": pixel_size,
        "laser_nm": laser,
        "calibration": calibration and str(calibration.absolute()),
    }
    intake = Intake(folder.absolute(), kept, models, quiet, given)
    add_routes(intake, address)

    def on_ready(url: str) -> None:
        intake.start()
        print(f"Watching {folder}. The console is at {url} (Ctrl+C stops it).", flush=True)
        if open_browser:
            webbrowser.open(url)

    server.serve(access, "Unstained", on_ready)
    intake.stop()


def _check(
    folder: Path, record: Path, quiet: float, pixel_size: float | None, calibration: Path | None
) -> None:
    # Making it would hide a share that is not mounted, or a slip in its name.
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}.")
    for name, value in (("--quiet", quiet), ("--pixel-size", pixel_size)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number.")
    if calibration is not None and not calibration.is_file():
        raise InputError(f"There is no file at {calibration}.")
    watched, kept = folder.resolve(), record.resolve()
    if kept.is_relative_to(watched) and not kept.relative_to(watched).as_posix().removesuffix(".").startswith(
        "."
    ):
        raise InputError(f"The record in {record} would be taken for a case. Keep it outside {folder}.")


def stage_case(case: Path, specimens: Mapping[str, Mapping[str, Path]]) -> None:
    """Copy each specimen's file or folder from each instrument into a case's folder, as complete."""
    for name, sources in specimens.items():
        for instrument, source in sources.items():
            target = case / name / instrument
            if source.is_dir():
                shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
            else:
                target.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target / source.name)
            (target / "done").touch()
