"""The pages whose examples are on spectra."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import unstained
from benchmarks.spectra_files import write_wdf
from tests.raman.test_axis_calibration import POLYSTYRENE, TRUE, standard
from unstained.formats.text_spectra import write_spectra
from unstained.model.simulation import simulate
from unstained.raman.phantom_scans import scan

TWO = ["normal", "high-grade"]


def test_readme(reader):
    assert ": TUMOUR" in reader.follow("README.md")[-1]
    assert Path("run/report.html").is_file()


def test_cohorts(reader, raman_sheet):
    tissue = {"epilepsy": 1, "I": 2, "II": 5, "III": 3, "IV": 6}
    for number, (label, first) in enumerate([*tissue.items()] * 2):
        (folder := Path("data", label, f"P{number:02}")).mkdir(parents=True)
        shutil.copy(raman_sheet.parent / f"specimens/phantom0-{first + 6 * (number // 5):03}.txt", folder)
    assert "10 patients, 10 specimens" in reader.follow("cohorts.md")[1]
    classes = unstained.load_model("run/model.unstained").classes
    assert (classes.names, classes.normal) == (("epilepsy", "low", "high"), ("epilepsy",))


def test_validation(reader):
    simulate("raman", Path(), patients=2, labels=TWO, seed=1).rename("new-patients.csv")
    simulate("raman", Path(), patients=2, labels=TWO, overwrite=True)
    reader.follow("validation.md")
    assert "phantom1-001" in Path("test/specimens.csv").read_text(encoding="utf-8")


def test_verdicts(reader, raman_sheet, raman_model_file):
    for folder in ("run", "biopsy-2"):
        Path(folder).mkdir()
    shutil.copy(raman_model_file, "run")
    shutil.copy(raman_sheet.parent / "specimens/phantom0-001.txt", "biopsy-1.txt")
    shutil.copy(raman_sheet.parent / "specimens/phantom0-003.txt", "biopsy-2")
    reader.follow("verdicts.md")
    findings = [json.loads(path.read_text())["finding"] for path in sorted(Path().glob("*/*/diagnosis.json"))]
    assert findings == ["no tumour detected", "tumour"]


def test_raman(reader):
    spectra = scan([["normal", "high-grade"]] * 2, np.random.default_rng(0))
    write_wdf(Path("map.wdf"), spectra.shift_cm1, spectra.intensities, *spectra.positions.values())
    for name in ("polystyrene.txt", "STANDARD"):
        write_spectra(Path(name), standard(POLYSTYRENE, TRUE))
    assert "polystyrene" in reader.follow("raman.md")[-1].lower()
    assert unstained.load_model("margin-model/model.unstained").classes.normal == ("margin", "normal")
    assert [edge.position for edge in reader.variables["edges"]] == [pytest.approx(1500)]


def test_spectra_files(reader, raman_sheet):
    shutil.copy(raman_sheet.parent / "specimens/phantom0-001.txt", "FILE")
    assert "1600" in reader.follow("spectra-files.md")[0].replace(",", "")


def test_model_file(reader, raman_model_file):
    shutil.copy(raman_model_file, "MODEL")
    assert "Trained on phantoms" in reader.follow("model-file.md")[0]


def test_python(reader, raman_sheet):
    simulate("raman", Path(), patients=2, labels=TWO)
    shutil.copy(raman_sheet.parent / "specimens/phantom0-060.txt", "biopsy.txt")
    reader.follow("python.md")
    assert reader.variables["diagnosis"].fields_used > 0
    assert unstained.load_model("model.unstained").classes == reader.variables["model"].classes
