"""Biomarkers, boundaries, calibration and a large map.

Run as `python -m benchmarks.raman_bench [PYTHON_WITH_RAMANSPY]`.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import unstained
from benchmarks.raman_speed import RAMANSPY
from benchmarks.spectra_files import write_wdf
from benchmarks.timing import DATA, cost, report
from unstained.model.registry import make_recipe
from unstained.model.simulation import simulate
from unstained.raman import calibrate, crossings, phantom
from unstained.raman.bench import read_bands
from unstained.raman.biomarkers import COLUMNS
from unstained.raman.calibration import POLYSTYRENE_CM1, band_position
from unstained.raman.phantom_scans import scan

STANDARDS = (
    "horiba/PST10_iR785_OP01_8000msx8.txt",
    "witec/PST_WiICV532_Z050OP02_075_800msx10.txt",
    "bwtek/PST10_iR532_Probe_100_3000msx7.txt",
)
ROWS, COLUMNS_OF_MAP, PEER_SPECTRA = 250, 400, 5000


def biomarker_errors(recipe_name, tissue, rng, exposure):
    """The two ratios' errors in percent and amide I's in cm⁻¹, against the noiseless bands of one patient."""
    shift, patient = phantom.SHIFT_CM1, phantom.Patient.draw(rng)
    bands = phantom.composition(tissue, patient) @ phantom.pure_spectra(shift + patient.drift_cm1)
    glow = patient.fluorescence * np.exp(-(((shift - rng.normal(1900, 250)) / rng.normal(1500, 150)) ** 2))
    counts = rng.poisson(exposure * patient.counts * (0.25 * bands / bands.mean() + glow), (6, len(shift)))
    specimen = unstained.Specimen("", (unstained.Spectra(shift, counts + 500),))
    recipe = make_recipe("raman", recipe_name).adapted_to([specimen])
    found = dict(zip(COLUMNS, read_bands(specimen.spectra[0], recipe).overall, strict=True))
    height = {centre: bands[np.abs(shift - centre) <= 5].max() for centre in (1588, 1440, 2934, 2885)}
    amide = (shift > 1635) & (shift < 1690)
    return (
        100 * (found["ratio_1588_1440"] / (height[1588] / height[1440]) - 1),
        100 * (found["ratio_2934_2885"] / (height[2934] / height[2885]) - 1),
        found["amide_i_position_cm1"] - shift[amide][bands[amide].argmax()],
    )


def biomarkers():
    for recipe, exposure in (("default", 30), ("default", 1), ("paper", 30)):
        rng = np.random.default_rng(7)
        errors = np.abs([biomarker_errors(recipe, tissue, rng, exposure) for tissue in phantom.CLASSES * 50])
        print(
            f"{recipe} baseline, {exposure}x exposure: median error {np.nanmedian(errors, axis=0).round(1)}, "
            f"worst {np.nanmax(errors, axis=0).round(1)}, "
            f"within limits {(errors <= [5, 5, 2]).mean(axis=0).round(2)}"
        )


def boundary_steps(model, rng, tissue):
    """How many steps the boundary that was found lies from the true one; None unless exactly one is found."""
    normal = int(rng.integers(5, 26))
    line = scan(["normal"] * normal + [tissue] * (30 - normal), rng, step_um=1.0)
    evidence = model.diagnose(line).evidence
    tumour = np.where(evidence.used, model.classes.tumour_probability(evidence.scores), np.nan)
    found = crossings(line.positions["x_um"], tumour)
    return abs(found[0].position - (normal - 0.5)) if len(found) == 1 else None


def boundaries(model):
    for tissue in phantom.CLASSES[1:]:
        rng = np.random.default_rng(7)
        steps = [boundary_steps(model, rng, tissue) for _ in range(100)]
        right = sum(one is not None and one <= 1 for one in steps)
        print(f"Lines into {tissue}: {right} of 100 within a step; {steps.count(None)} with none or several")


def held_out_band(path):
    """Where polystyrene's 1001.4 cm⁻¹ band lies before and after calibrating on the others."""
    standard = unstained.read(path)
    after = calibrate(standard, [band for band in POLYSTYRENE_CM1 if band != 1001.4]).apply(standard)
    return [band_position(one.shift_cm1, one.intensities[0], 1002) for one in (standard, after)]


def large_map(model, folder, peer_python):
    """Every row of the map repeats one simulated line, and RamanSPy's time is scaled up from a sample."""
    line = scan(["normal"] * 300 + ["high-grade"] * 100, np.random.default_rng(0))
    rows = line.intensities.astype(np.float32)
    y, x = np.indices((ROWS, COLUMNS_OF_MAP)).reshape(2, -1) * 10.0
    model.save(model_file := folder / "model.unstained")
    write_wdf(folder / "map.wdf", line.shift_cm1[::-1], [rows[:, ::-1]] * ROWS, x, y)
    texts = ["\t".join(f"{value:.0f}" for value in row) for row in rows]
    with (folder / "map.txt").open("w") as file:
        file.write("\t\t" + "\t".join(map(str, line.shift_cm1)) + "\n")
        file.writelines(f"{x[n]}\t{y[n]}\t{texts[n % COLUMNS_OF_MAP]}\n" for n in range(len(x)))
    sample = replace(
        line, positions={}, intensities=np.resize(line.intensities, (PEER_SPECTRA, rows.shape[1]))
    )
    np.savez(folder / "sample.npz", sample.shift_cm1, sample.intensities)
    peer_s = json.loads(subprocess.check_output([peer_python, "-c", RAMANSPY, folder / "sample.npz"]))
    for name in ("map.wdf", "map.txt"):
        spent = cost("diagnose", model_file, folder / name, "--json", "--jobs", 1)
        report(
            f"Diagnose {name} in {spent.peak_gb:.2f} GB",
            spent.cpu_s,
            "RamanSPy",
            peer_s * len(x) / PEER_SPECTRA,
        )


def main(peer_python=None):
    biomarkers()
    for name in STANDARDS if DATA.is_dir() else ():
        print(name, np.round(held_out_band(DATA / "raman" / "instrument-files" / name), 2))
    with tempfile.TemporaryDirectory() as name:
        model = unstained.train(simulate("raman", Path(name)), modality="raman", jobs=1)
        boundaries(model)
        if peer_python:
            large_map(model, Path(name), peer_python)


if __name__ == "__main__":
    main(*sys.argv[1:])
