"""`cohort` and `simulate`."""

import os
from pathlib import Path

from unstained.cli import flags
from unstained.cli.output import progress
from unstained.errors import InputError
from unstained.formats.atomic import refuse_to_replace


def cohort(folder: Path, /, *, out: flags.Out, overwrite: flags.Overwrite = False) -> None:
    """Draft a cohort sheet from the names of files and folders.

    Args:
        folder: Best laid out as LABEL/PATIENT/FILE or PATIENT/LABEL/FILE.
    """
    from unstained.formats.cohort_draft import draft_rows
    from unstained.formats.tables import write_csv

    if out.suffix.lower() not in (".csv", ".tsv"):
        raise InputError("The draft is written as .csv or .tsv, which any spreadsheet opens.")
    refuse_to_replace([out], overwrite=overwrite)
    rows = [
        (patient, specimen, label, Path(os.path.relpath(path.resolve(), out.resolve().parent)).as_posix())
        for patient, specimen, label, path in draft_rows(folder)
        if path.resolve() != out.resolve()
    ]
    write_csv(out, ["patient", "specimen", "label", "path"], rows)
    patients, labels = ({row[column] for row in rows} - {""} for column in (0, 2))
    print(
        f"{out}: {len(rows)} rows, {len(patients)} patients, labels: {', '.join(sorted(labels)) or 'none'}."
    )
    if blank := sum(not (row[0] and row[2]) for row in rows):
        print(f"The names did not show the patient or the label in {blank} rows: fill them in.")
    print("Check the draft: one patient under two names makes a model look better than it is.")


def simulate(
    *,
    modality: flags.Modality,
    out: flags.Out,
    patients: int = 20,
    labels: str | None = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Write a phantom cohort: simulated tissue whose truth is known.

    Args:
        patients: How many in each class.
        labels: The tissues to simulate, as A,B. By default, the modality's usual classes.
    """
    from unstained.model import simulation

    with progress() as show:
        sheet = simulation.simulate(
            modality,
            out,
            patients=patients,
            seed=seed,
            labels=flags.names(labels or ""),
            overwrite=overwrite,
            jobs=jobs,
            progress=show,
        )
    print(sheet)
