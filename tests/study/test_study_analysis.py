import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from tests.study_cases import ARMS, TRUTHS, rows_of, write_cases
from unstained.study.calls import Call
from unstained.study.database import open_study
from unstained.study.organiser import check_pictures, links
from unstained.study.reading import Reader

HEADER = [
    "reader",
    "case",
    "arm",
    "lesional",
    "grade",
    "diagnosis",
    "true_lesional",
    "true_grade",
    "true_diagnosis",
]
TRUE = np.arange(25) % 5
AT_LEVEL = {
    "lesional": np.array([0, 1, 1, 1, 1]),
    "grade": np.array([0, 1, 2, 1, 2]),
    "diagnosis": np.arange(5),
}


@pytest.fixture
def said():
    """Readers x arms x cases, of which about one in six is drawn at random."""
    rng = np.random.default_rng(3)
    return np.where(rng.random((3, 2, 25)) < 0.17, rng.integers(5, size=(3, 2, 25)), TRUE)


def rows_for(said):
    def cells(kind):
        return [*TRUTHS[kind][1:], TRUTHS[kind][0]]

    return [
        [f"R{reader + 1}", f"QX-{case:02}", ARMS[arm], *cells(kind), *cells(TRUE[case])]
        for (reader, arm, case), kind in np.ndenumerate(said)
    ]


@pytest.fixture
def analyse(run, tmp_path):
    def with_rows(rows, *flags, without=(), title=(), **dialect):
        with (tmp_path / "answers.csv").open("w", newline="", encoding="utf-8-sig") as sheet:
            table = [
                [cell for name, cell in zip(HEADER, row, strict=True) if name not in without]
                for row in (HEADER, *rows)
            ]
            csv.writer(sheet, **dialect).writerows([*title, *table])
        out = tmp_path / "out"
        status, *printed = run(
            "study", "analyse", tmp_path / "answers.csv", "--out", out, "--overwrite", *flags
        )
        return status, "".join(printed), status < 2 and json.loads((out / "metrics.json").read_text())

    return with_rows


def test_every_figure_of_a_sheet_matches_outside_references(analyse, said, tmp_path):
    status, _, metrics = analyse(rows_for(said))
    assert (status, metrics["new_arm"], metrics["standard_arm"]) == (0, "SRH", "H&E")
    for level, classes in AT_LEVEL.items():
        scored = TRUE > 0 if level == "grade" else TRUE >= 0
        truth, answers, found = classes[TRUE[scored]], classes[said[..., scored]], metrics["levels"][level]
        for both, reader in zip(answers, found["readers"].values(), strict=True):
            assert reader["between_arms"]["kappa"]["value"] == pytest.approx(cohen_kappa_score(*both))
            gap = np.mean(both[0] == truth) - np.mean(both[1] == truth)
            assert reader["new_less_standard"]["difference"]["value"] == pytest.approx(gap)
            for one, arm in zip(both, ARMS, strict=True):
                assert reader["arms"][arm]["accuracy"]["value"] == pytest.approx(np.mean(one == truth))
                kappa = reader["arms"][arm]["kappa_with_truth"]["value"]
                assert kappa == pytest.approx(cohen_kappa_score(one, truth))
        for number, arm in enumerate(ARMS):
            counts = inter_rater.aggregate_raters(answers[:, number].T)[0]
            assert found["fleiss"][arm]["kappa"]["value"] == pytest.approx(inter_rater.fleiss_kappa(counts))
            assert found["accuracy"][arm]["value"] == pytest.approx(np.mean(answers[:, number] == truth))
    table = rows_of(tmp_path / "out" / "table.csv")
    assert len(table) == 12
    assert table[8]["Right, SRH"].startswith(f"{(said[0, 0] == TRUE).sum()}/25")


def test_a_sheet_saved_another_way_gives_the_same_figures(analyse, said, tmp_path):
    rows = rows_for(said)
    expected = analyse(rows)[2]
    shouted = (
        rows[:30] + [[f" {cell.upper()} " for cell in row] for row in rows[30:50]] + [[""] * 9] + rows[50:]
    )
    assert analyse(shouted, title=[["Second survey"], []], delimiter=";")[2] == expected
    assert analyse(rows, "--cases", write_cases(tmp_path, 25), without=HEADER[6:])[2] == expected
    # As in the paper, where one free-text answer was scored at all three levels.
    assert analyse(rows, "--normal", "gliosis", without=("lesional", "grade", "true_lesional"))[2] == expected


def test_perfect_readers_of_25_cases_are_not_enough_for_a_margin_of_ten_points(analyse):
    rows = rows_for(np.tile(TRUE, (3, 2, 1)))
    assert "at 0 of 3 levels" in analyse(rows)[1]
    assert "at 3 of 3 levels" in analyse(rows, "--margin", 0.2)[1]


def test_one_category_and_missing_answers_give_a_report_without_nan(analyse, tmp_path):
    rows = [row for row in rows_for(np.tile(TRUE, (3, 2, 1))) if row[-1] == "ependymoma"]
    for row in [rows[0], *rows[-5:]]:
        row[3:6] = ["", "n/a", ""]
    status, printed, metrics = analyse(rows)
    readers = metrics["levels"]["grade"]["readers"]
    assert status == 0
    assert "6 of 30 answers are missing" in printed
    assert [one["between_arms"]["cases"] for one in readers.values()] == [4, 5, 0]
    assert (
        readers["R2"]["between_arms"]["raw"]["value"],
        readers["R2"]["between_arms"]["kappa"]["value"],
    ) == (1, None)
    assert "nan" not in (printed + (tmp_path / "out" / "report.html").read_text()).replace("nan-", "")


@pytest.mark.parametrize(
    ("absent", "answer"), [("lesional", ["", "", "gliosis"]), ("grade", ["no", "", ""])], ids=str
)
def test_a_missed_tumour_has_the_wrong_grade_whichever_columns_say_so(analyse, absent, answer):
    rows = rows_for(np.tile(TRUE, (1, 2, 1)))
    rows[1][3:6] = answer
    found = analyse(rows, without=(absent,))[2]["levels"]["grade"]["readers"]["R1"]["arms"]["SRH"]
    assert (found["right"], found["answered"]) == (19, 20)


def test_a_verdict_goes_to_the_case_whose_whole_name_its_file_has(analyse, tmp_path):
    rows = rows_for(np.tile(TRUE, (1, 2, 1)))
    for row in rows:
        row[1] = {"QX-00": "7", "QX-01": "7.1"}.get(row[1], row[1])
    line = {"specimen": "scans/7.1.ome.tif", "finding": "no tumour detected", "verdict": "normal"}
    (tmp_path / "verdicts.jsonl").write_text(json.dumps(line))
    levels = analyse(rows, "--verdicts", tmp_path / "verdicts.jsonl")[2]["levels"]
    assert levels["lesional"]["readers"]["Model"]["arms"]["SRH"]["confusion"] == {
        "lesional": {"not lesional": 1},
        "not lesional": {},
    }


def test_free_text_is_scored_only_once_the_organiser_has_mapped_it(analyse, said, tmp_path):
    rows = rows_for(said)
    expected = analyse(rows)[2]
    for row in rows[::2]:
        row[5] = {"medulloblastoma": "=MB, classic", "gliosis": "reactive"}.get(row[5], row[5])
    status, printed, metrics = analyse(rows)
    assert (status, list(metrics["levels"])) == (1, ["lesional", "grade"])
    assert "must be mapped first" in printed
    draft = tmp_path / "out" / "mapping.csv"
    assert draft.read_text().splitlines() == ["answer,diagnosis", '"\'=MB, classic",', "reactive,"]
    filled = draft.read_text().replace('",', '",Medulloblastoma').replace("reactive,", "reactive,gliosis")
    draft.write_text(filled)
    analyse(rows)
    assert draft.read_text() == filled
    assert analyse(rows, "--mapping", draft)[::2] == (0, expected)


def test_a_model_is_one_more_reader_whose_abstentions_are_errors(analyse, said, tmp_path):
    verdicts = [
        ("no tumour detected", "normal"),
        *[("tumour", "low-grade"), ("tumour", "high-grade")] * 2,
    ] * 5
    verdicts[1:3] = [("tumour", "inconclusive"), ("non-diagnostic", "non-diagnostic")]
    lines = [
        json.dumps({"specimen": f"scans/QX-{case:02}.ome.tif", "finding": finding, "verdict": verdict})
        for case, (finding, verdict) in enumerate(verdicts)
    ]
    (tmp_path / "verdicts.jsonl").write_text("\n".join(lines))
    sheet = [f"QX-{case:02},s{case},{finding},{verdict}" for case, (finding, verdict) in enumerate(verdicts)]
    (tmp_path / "specimens.csv").write_text("\n".join(["patient,specimen,finding,verdict", *sheet]))
    alone = analyse(rows_for(said))[2]["levels"]
    for file in ("verdicts.jsonl", "specimens.csv"):
        _, printed, metrics = analyse(rows_for(said), "--verdicts", tmp_path / file)
        levels = metrics["levels"]
        assert [
            levels[name]["readers"]["Model"]["arms"]["SRH"]["right"] for name in ("lesional", "grade")
        ] == [24, 18]
        assert "Diagnosis: the model is left out" in printed
        assert levels["lesional"]["accuracy"] == alone["lesional"]["accuracy"]
        assert levels["lesional"]["fleiss"] == alone["lesional"]["fleiss"]
        assert levels["lesional"]["fleiss_with_model"]["cases"] == 25


@pytest.mark.parametrize(
    ("column", "cell", "complaint"),
    [
        (2, "SRH", "row 27: R1 has already answered QX-00 in SRH"),
        (2, "smear", "3 arms"),
        (3, "perhaps", "row 27: lesional is yes, no or undecided"),
        (8, "ependymoma", "row 27: case QX-00 has another truth"),
        (0, "", "row 27: the reader is missing"),
    ],
)
def test_a_faulty_sheet_of_answers_is_refused_by_row(analyse, said, column, cell, complaint):
    rows = rows_for(said)
    rows[25][column] = cell
    status, printed, _ = analyse(rows)
    assert status == 2
    assert complaint in printed


def test_a_study_of_the_first_release_still_opens_resumes_and_gives_its_figures(run, tmp_path):
    """Four phantom cases. R1 has finished, missing one tumour on SRH, and R2 has given three answers."""
    study = shutil.copytree(Path(__file__).with_name("release-0.1"), tmp_path / "study")
    database = open_study(study)
    check_pictures(database)
    progress = links(database, "").rows
    assert [row[:3] for row in progress] == [["R1", 8, 8], ["R2", 3, 8]]
    assert Reader.holding(database, progress[1][3].split("/")[-1]).answer(
        4, Call("undecided", None, "undecided"), 2
    )
    assert run("study", "analyse", study, "--out", tmp_path / "out")[0] == 0
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    first = metrics["levels"]["lesional"]["readers"]["R1"]
    assert (metrics["margin"], first["arms"]["SRH"]["right"], first["arms"]["H&E"]["right"]) == (0.15, 3, 4)
    assert "phantoms" in metrics["warnings"][0]

    run("study", "analyse", tmp_path / "out" / "answers.csv", "--margin", 0.15, "--out", tmp_path / "again")
    assert json.loads((tmp_path / "again" / "metrics.json").read_text())["levels"] == metrics["levels"]
