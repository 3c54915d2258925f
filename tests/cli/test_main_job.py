import csv
import json
import re
import shutil

import pytest
from sklearn.metrics import roc_auc_score

from unstained.cli import main
from unstained.model.simulation import simulate

NASTY = "<script>alert('$x$')</script>"


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    sheet = simulate("raman", folder / "cohort", patients=6)
    sheet.write_text(
        sheet.read_text().replace("low-grade", NASTY).replace("phantom0-001,phantom0-001", "=cmd,007")
    )
    test = simulate("raman", folder / "test", patients=2, seed=1, labels=["normal", "high-grade"])
    options = [
        "--recipe",
        "paper",
        "--splits",
        "6",
        "--test",
        str(test),
        "--compare",
        "smoothing_points=5 svm_cost=1",
    ]
    assert (
        main(
            [
                "train",
                str(sheet),
                "--modality",
                "raman",
                "--out",
                str(folder / "out"),
                "--jobs",
                "1",
                *options,
            ]
        )
        == 0
    )
    return folder / "out"


def test_train_writes_the_five_files_and_nothing_else(trained):
    assert {path.name for path in trained.iterdir()} == {
        "model.unstained",
        "report.html",
        "metrics.json",
        "fields.csv",
        "specimens.csv",
    }


def test_the_tables_reproduce_the_reported_figures(trained):
    fields, specimens = table(trained / "fields.csv"), table(trained / "specimens.csv")
    metrics = json.loads((trained / "metrics.json").read_text())
    assert list(fields[0])[:5] == ["patient", "specimen", "label", "fold", "p_normal"]
    assert (len(fields), len(specimens), specimens[0]["patient"], specimens[0]["specimen"]) == (
        108,
        18,
        "'=cmd",
        "007",
    )
    auc = roc_auc_score(
        [row["label"] == "normal" for row in fields], [float(row["p_normal"]) for row in fields]
    )
    assert metrics["fields"]["detection"]["auc"]["value"] == pytest.approx(auc)
    assert metrics["verdicts"]["verdict"]["accuracy"]["value"] == pytest.approx(
        sum(row["verdict"] == row["label"] for row in specimens) / 18
    )
    assert len(metrics["test"]["auc"]["each"]) == metrics["splits"]["count"] == 6
    assert [one["settings"] for one in metrics["comparison"]] == [
        "as trained",
        "smoothing_points=5, svm_cost=1.0",
    ]


def test_the_report_is_self_contained_and_keeps_users_text_as_text(trained):
    html = (trained / "report.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', html))
    for part in (
        "Trained on phantoms",
        "ROC",
        "Calibration",
        "Error against coverage",
        "Worst errors",
        "Loadings",
        "Leave one spectrum out",
    ):
        assert part in html


def test_results_are_not_replaced_unasked(run, trained):
    before = (trained / "metrics.json").read_bytes()
    status, out, err = run(
        "train", trained.parent / "cohort/cohort.csv", "--modality", "raman", "--out", trained
    )
    assert (status, out, (trained / "metrics.json").read_bytes()) == (2, "", before)
    assert "--overwrite" in err


def test_check_does_no_work(run, raman_sheet, tmp_path):
    status, out, _ = run("train", raman_sheet, "--modality", "raman", "--check", "--out", tmp_path / "out")
    assert (status, "60 patients" in out, (tmp_path / "out").exists()) == (0, True, False)


def test_a_batch_goes_on_past_a_bad_file_and_its_lines_stay_in_step(
    run, raman_model_file, raman_sheet, tmp_path
):
    (bad := tmp_path / "bad.txt").write_text("nothing here")
    good = raman_sheet.parent / "specimens/phantom0-003.txt"
    status, out, err = run("diagnose", raman_model_file, bad, good, "--json")
    refused, judged = map(json.loads, out.splitlines())
    assert (status, refused["finding"], judged["finding"], judged["fields_used"]) == (
        1,
        "non-diagnostic",
        "tumour",
        6,
    )
    assert "bad.txt" in err
    assert run("diagnose", raman_model_file, bad)[:2] == (2, "")


def test_specimens_with_the_same_name_get_a_report_each(run, raman_model_file, raman_sheet, tmp_path):
    for folder, number in (("a", 1), ("b", 3)):
        (tmp_path / folder).mkdir()
        shutil.copy(raman_sheet.parent / f"specimens/phantom0-00{number}.txt", tmp_path / folder / "scan.txt")
    assert (
        run(
            "diagnose", raman_model_file, tmp_path / "a/scan.txt", tmp_path / "b/scan.txt", "--out", tmp_path
        )[0]
        == 0
    )
    first, second = (
        (tmp_path / name / "report.html").read_text(encoding="utf-8") for name in ("scan", "scan-2")
    )
    assert "<strong>No tumour detected" in first
    assert "<strong>Tumour" in second
    assert "Trained on phantoms" in second


def test_inspect_shows_a_models_card_and_a_files_axis(run, raman_model_file, raman_sheet):
    assert "Trained on phantoms" in run("inspect", raman_model_file)[1]
    assert json.loads(run("inspect", raman_model_file, "--json")[1])["classes"] == [
        "normal",
        "high-grade",
        "low-grade",
    ]
    facts = json.loads(run("inspect", raman_sheet.parent / "specimens/phantom0-001.txt", "--json")[1])
    assert [facts[key] for key in ("count", "points", "axis_min", "axis_max", "axis_unit")] == [
        6,
        1600,
        500,
        3200,
        "cm-1",
    ]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--modality", "mri"], "raman, thg, srh"),
        (["--modality", "raman", "--recipe", "best"], "default, paper"),
        (["--modality", "raman", "--set", "speed=11"], "smoothing_points"),
        (["--modality", "raman", "--set", "baseline_order=high"], "takes int"),
        (["--modality", "raman", "--normal", "healthy"], "the classes are"),
        (["--modality", "raman", "--folds", "1"], "at least 2"),
        (["--modality", "raman", "--frobnicate"], "frobnicate"),
    ],
)
def test_bad_usage_exits_with_2_and_offers_the_fix(run, raman_sheet, options, complaint):
    status, out, err = run("train", raman_sheet, "--check", *options)
    assert (status, out) == (2, "")
    assert complaint in err


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{patient}/a.txt",
        "{patient}/{label}/a.txt",
        "{label}/{patient}_a.txt",
        "{patient}_{label}.txt",
    ],
)
def test_a_drafted_sheet_has_the_patients_and_labels_and_can_be_used(run, raman_sheet, tmp_path, layout):
    truth = [("P01", "normal"), ("P02", "tumour"), ("P03", "normal"), ("P04", "tumour")]
    for number, (patient, label) in enumerate(truth, 1):
        (path := tmp_path / "raw" / layout.format(patient=patient, label=label)).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(raman_sheet.parent / f"specimens/phantom0-00{number}.txt", path)
    (tmp_path / "raw/README.txt").write_text("About these files")
    assert run("cohort", tmp_path / "raw", "--out", sheet := tmp_path / "sheets/cohort.csv")[0] == 0
    assert sorted((row["patient"], row["label"]) for row in table(sheet)) == truth
    assert run("train", sheet, "--modality", "raman", "--check")[0] == 0
