import csv
import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unstained import InputError
from unstained.formats.cohort import read_cohort
from unstained.formats.cohort_draft import draft_rows
from unstained.formats.tables import unquote, write_csv
from unstained.formats.text import parse_numbers, read_text

WIDE = [
    ["patient", "label", "400.5", "402.25", "404"],
    ["007", "normal", "1.5", "2", "3"],
    ["7", "œdème", "4", "5.25", "6"],
    ["1.10", "normal", "7", "8", "-9e2"],
    ["1.1", "œdème", "1", "2", "4"],
]


def text(rows, delimiter=","):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def commas(rows):
    return [row[:2] + [cell.replace(".", ",") for cell in row[2:]] for row in rows]


def contents(path):
    cohort = read_cohort(path)
    assert cohort.problems == []
    return [
        (entry.patient, entry.label, row.spectrum.shift_cm1.tolist(), row.spectrum.intensities.tolist())
        for entry in cohort.entries
        for row in entry.rows
    ]


EXPECTED = [
    (patient, label, [400.5, 402.25, 404], [list(map(float, values))]) for patient, label, *values in WIDE[1:]
]
VARIANTS = {
    "clean": text(WIDE).encode(),
    "tabs": text(WIDE, "\t").encode(),
    "semicolons and decimal commas": text(commas(WIDE), ";").encode(),
    "quoted decimal commas": text(commas(WIDE)).encode(),
    "byte-order mark": text(WIDE).encode("utf-8-sig"),
    "UTF-16": text(WIDE, "\t").encode("utf-16"),
    "Windows-1252": text(WIDE).encode("cp1252"),
    "letter case": text([["Patient ", "LABEL", *WIDE[0][2:]], *WIDE[1:]]).encode(),
    "title and empty rows": text([["Patient list, 2026"], [], *WIDE[:3], [""] * 5, *WIDE[3:], []]).encode(),
    "descending axis": text([row[:2] + row[:1:-1] for row in WIDE]).encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, variant):
    (tmp_path / "cohort.csv").write_bytes(VARIANTS[variant])
    assert contents(tmp_path / "cohort.csv") == EXPECTED


def test_a_workbook_keeps_ids_as_text_and_finds_its_tab(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    tab = book.create_sheet()
    for row in WIDE:
        tab.append([7 if row[0] == "7" else row[0], row[1], *map(float, row[2:])])
    book.save(tmp_path / "cohort.xlsx")
    assert contents(tmp_path / "cohort.xlsx") == EXPECTED


def test_every_problem_is_listed_at_once_with_its_row(tmp_path):
    for name in "abcd":
        (tmp_path / name).touch()
    (tmp_path / "cohort.csv").write_text(
        "patient,specimen,label,path,pixel_size_um\n"
        "P1,s1,normal,a,0.5\n\n,s2,normal,b,\nP2,s3,,gone,\nP1,s1,tumour,c,\nP3,s4,normal,a,\nP4,s5,normal,d,big\n"
    )
    assert read_cohort(tmp_path / "cohort.csv").problems == [
        "row 4: the patient is missing",
        "row 5: the label is missing",
        "row 5: the path gone does not exist",
        "row 6: specimen s1 is tumour here but normal in row 2",
        "row 7: a is already in row 2",
        "row 8: the pixel size 'big' is not a positive number of microns",
    ]


def test_a_sheet_without_patients_is_refused(tmp_path):
    (tmp_path / "cohort.csv").write_text("label,path\nnormal,a\n")
    with pytest.raises(InputError, match="no `patient` column"):
        read_cohort(tmp_path / "cohort.csv")


def test_a_bad_intensity_is_named(tmp_path):
    (tmp_path / "cohort.csv").write_text(text([*WIDE, ["9", "normal", "1", "#DIV/0!", "2"]]))
    assert read_cohort(tmp_path / "cohort.csv").problems == [
        "row 6: '#DIV/0!' at 402.25 cm⁻¹ is not a number"
    ]


def test_rows_join_by_patient_and_specimen_whatever_their_letter_case(tmp_path):
    (tmp_path / "cohort.csv").write_text(
        "patient,specimen,label,1,2\nP1,a,normal,1,2\np1 ,A,Normal,3,4\nP2,a,normal,5,6\n"
    )
    assert [(one.patient, len(one.rows)) for one in read_cohort(tmp_path / "cohort.csv").entries] == [
        ("P1", 2),
        ("P2", 1),
    ]


def test_exported_text_cannot_run_as_a_formula_and_reads_back(tmp_path):
    write_csv(tmp_path / "cohort.csv", ["patient", "label", 1, 2], [["=1+1", "@home", -1.5, 2.0]])
    assert (tmp_path / "cohort.csv").read_text().splitlines()[1] == "'=1+1,'@home,-1.5,2"
    assert contents(tmp_path / "cohort.csv") == [("=1+1", "@home", [1, 2], [[-1.5, 2]])]


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_numbers_read_the_same_in_any_locale(hundredths, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    np.testing.assert_allclose(parse_numbers([cells])[0], np.array(hundredths) / 100)


@given(st.text(alphabet='a1=+-@,;" \t\n\r', max_size=12))
def test_no_exported_cell_is_a_formula_under_either_separator(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "exported.csv"
    write_csv(path, [words, "b"], [["a", words], [Path(words), f"a;{words}"]])
    for delimiter in ",;":
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file, delimiter=delimiter))
        assert not any(re.match(r"\s*[-=+@]", cell) for row in rows for cell in row)
        if delimiter == ",":
            assert unquote(rows[1][1]) == words


def test_an_unclosed_quotation_mark_cannot_swallow_the_patients_below_it(tmp_path):
    sheet = 'patient,label,1,2,notes\nP1,normal,1,2,"two\nlines"\nP2,normal,3,4,"soft\nP3,tumour,5,6,\n'
    (tmp_path / "cohort.csv").write_text(sheet)
    with pytest.raises(InputError, match="row 3: a quotation mark is never closed"):
        read_cohort(tmp_path / "cohort.csv")


def test_an_accent_stored_in_two_ways_is_one_patient(tmp_path):
    rows = [["patient", "label", 1, 2], ["Zo\u00eb", "normal", 1, 2], ["Zoe\u0308", "normal", 3, 4]]
    (tmp_path / "cohort.csv").write_bytes(text(rows).encode())
    assert {row[0] for row in contents(tmp_path / "cohort.csv")} == {"Zo\u00eb"}


def test_a_shift_that_lost_its_decimal_mark_is_refused(tmp_path):
    (tmp_path / "cohort.csv").write_text("patient,label,400.123456,402123456\nP1,normal,1,2\n")
    with pytest.raises(InputError, match="decimal mark missing"):
        read_cohort(tmp_path / "cohort.csv")


def test_a_workbooks_failed_formula_is_named_and_a_far_format_is_no_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in (["patient", "label", "pixel_size_um", 1, 2], ["P1", "normal", "#DIV/0!", 1, 2]):
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "cohort.xlsx")
    assert read_cohort(tmp_path / "cohort.xlsx").problems == [
        "row 2: the pixel size '#DIV/0!' is not a positive number of microns"
    ]
    with pytest.raises(InputError, match="Save it as xlsx or CSV"):
        read_cohort((tmp_path / "cohort.xlsx").rename(tmp_path / "cohort.xls"))


def test_a_draft_lists_neither_results_nor_what_a_link_leads_back_to(tmp_path):
    for name in ("P1/a.txt", "P1/run/report.html", "P1/run/fields.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "P1" / "all").symlink_to(tmp_path)
    assert [row[-1] for row in draft_rows(tmp_path)] == [tmp_path / "P1" / "a.txt"]


def test_a_comma_that_could_mean_either_is_refused():
    with pytest.raises(InputError, match="'1,234' is a decimal mark or groups"):
        parse_numbers([["1,234", "987"]])


@given(st.text(alphabet='ab1.,;"\t\n\r\0é', max_size=120))
def test_no_sheet_gives_a_traceback(tmp_path_factory, body):
    path = tmp_path_factory.mktemp("fuzz") / "cohort.csv"
    for header in ("patient,label,path,pixel_size_um\n", "patient;label;1;2\n"):
        path.write_text(header + body, newline="", encoding="utf-8")
        try:
            cohort = read_cohort(path)
        except InputError:
            continue
        assert cohort.entries or cohort.problems


def test_a_patient_cell_merged_down_counts_in_every_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["patient", "label", 1, 2], ["P1", "normal", 1, 2], [None, "tumour", 3, 4]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "cohort.xlsx")
    assert [row[:2] for row in contents(tmp_path / "cohort.xlsx")] == [("P1", "normal"), ("P1", "tumour")]


def test_a_short_utf8_file_is_not_taken_for_cp1252(tmp_path):
    written = "specimen,x,y,z,coordinates\nedge,−12.5,30.25,4,LPS\nphantom0-001,1.5,−2.75,103.1,LPS"
    (tmp_path / "short.csv").write_text(written, encoding="utf-8", newline="")
    assert read_text(tmp_path / "short.csv") == written
