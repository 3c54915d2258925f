import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.browsing import until
from unstained.model.model import Model
from unstained.report import results

COMPARED = ("diagnosis.json", "fields.csv", "report.html")


@pytest.fixture
def batch(raman_sheet, raman_model_file, tmp_path):
    files = [shutil.copy(path, tmp_path) for path in sorted(raman_sheet.parent.glob("specimens/*.txt"))[:4]]
    return ["diagnose", raman_model_file, *files, "--json", "--jobs", "1", "--out"]


def contents(out):
    """Every file, hidden ones too. Records hold the time, so only their names count."""
    files = (path for path in out.rglob("*") if path.is_file())
    return {path.relative_to(out): path.name in COMPARED and path.read_bytes() for path in files}


def interrupt_third(run, monkeypatch, *command):
    calls, write_record = [], results.write_record

    def write(*arguments):
        if len(calls) == 2:
            raise OSError("No space left on device")
        calls.append(write_record(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(results, "write_record", write)
        assert run(*command)[0] == 2


def test_a_batch_killed_again_and_again_ends_as_an_unbroken_one(batch, run, tmp_path):
    _, printed, _ = run(*batch, tmp_path / "unbroken")
    expected, out = contents(tmp_path / "unbroken"), tmp_path / "out"
    for moment in ("*001/.*", "*002/fields.csv"):
        with subprocess.Popen([sys.executable, "-m", "unstained", *batch, out]) as process:
            until(lambda: any(out.glob(moment)) or any(out.glob(moment[:5] + "report.html")))  # noqa: B023
            process.kill()
        assert all(content == expected[name] for name, content in contents(out).items() if content)
    assert run(*batch, out)[:2] == (0, printed)
    assert contents(out) == expected
    assert "Not replacing" in run(*batch, out)[2]


def test_the_rerun_diagnoses_only_what_is_unfinished_or_has_changed(batch, run, tmp_path, monkeypatch):
    interrupt_third(run, monkeypatch, *batch, tmp_path / "out")
    table = np.loadtxt(batch[2], skiprows=1)
    np.savetxt(batch[2], np.c_[table[:, 0], np.zeros(len(table))])
    asked, diagnose = [], Model.diagnose
    monkeypatch.setattr(Model, "diagnose", lambda self, one: asked.append(one.name) or diagnose(self, one))
    status, printed, _ = run(*batch, tmp_path / "out")
    assert (status, asked) == (0, [batch[2], batch[4], batch[5]])
    assert json.loads(printed.splitlines()[0])["finding"] == "non-diagnostic"


def test_only_the_same_command_may_finish_it_and_only_in_folders_that_it_began(
    batch, run, tmp_path, monkeypatch
):
    interrupt_third(run, monkeypatch, *batch, out := tmp_path / "out")
    assert "Not replacing" in run(*batch, out, "--laser", "532")[2]
    assert run(*batch[:2], batch[5], "--out", out)[0] == 0
    assert f"Not replacing {out / 'phantom0-004'}." in run(*batch, out)[2]
