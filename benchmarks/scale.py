"""How training grows with the cohort, and how preparation uses a second core.

python -m benchmarks.scale [MODALITY...]    (it needs two idle cores, and 12 GB of temporary space)
"""

import sys
import tempfile
import time
from pathlib import Path

from loky import get_reusable_executor

from benchmarks.timing import cost
from unstained.model.options import Options
from unstained.model.plan import make_plan
from unstained.model.preparation import prepare_all
from unstained.model.registry import MODALITIES, make_recipe, modality_module
from unstained.model.simulation import simulate

PATIENTS = (100, 1000)
SETTINGS = {"thg": ["--set", "steps=200"]}
"""By default both cohorts would get about the greatest number of steps, whose cost would hide any growth."""
PREPARED = {"srh": 200}
"""Patients for the comparison of one core and two, where fewer than all take long enough."""


def first_patients(sheet: Path, count: int) -> Path:
    part = sheet.with_name(f"first-{count}.csv")
    part.write_bytes(b"".join(sheet.read_bytes().splitlines(keepends=True)[: count + 1]))
    return part


def preparation_s(sheet: Path, modality: str, jobs: int) -> float:
    """From the sheet to prepared fields, the start of the second process included."""
    options, start = Options(jobs=jobs), time.perf_counter()
    plan = make_plan(sheet, make_recipe(modality), options)
    prepare_all(plan.opened, plan.recipe, options)
    took_s = time.perf_counter() - start
    get_reusable_executor().shutdown()
    return took_s


def measure(modality: str, folder: Path) -> None:
    classes = len(modality_module(modality, "phantom").CLASSES)
    whole = simulate(modality, folder, patients=-(-PATIENTS[-1] // classes))
    sheets = [first_patients(whole, count) for count in PATIENTS]
    preparation_s(first_patients(whole, 20), modality, 1)
    prepared = first_patients(whole, PREPARED.get(modality, PATIENTS[-1]))
    one_s, two_s = (preparation_s(prepared, modality, jobs) for jobs in (1, 2))
    print(f"{modality}: prepared in {one_s:.1f} s on one core, {two_s:.1f} s on two: {one_s / two_s:.2f}x")
    costs = []
    for count, sheet in zip(PATIENTS, sheets, strict=True):
        command = ["train", sheet, "--modality", modality, "--out", folder / sheet.stem]
        costs.append(cost(*command, *SETTINGS.get(modality, [])))
        print(f"{modality}: `train` on {count} patients: {costs[-1]}", flush=True)
    few, many = costs
    print(f"{modality}: {many.wall_s / few.wall_s:.1f}x the time, {many.cpu_s / few.cpu_s:.1f}x the CPU time")


if __name__ == "__main__":
    for name in sys.argv[1:] or MODALITIES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, Path(scratch))
