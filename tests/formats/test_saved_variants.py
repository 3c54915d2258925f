"""Sheets and text spectra hold the same, however a person or a spreadsheet saved them."""

import csv
import io
import json
from itertools import product

import numpy as np
import pytest

from unstained import InputError
from unstained.formats.cohort import read_cohort
from unstained.formats.named_rows import read_named_rows
from unstained.formats.spectra.reading import read_spectra_file

MARKS = [(",", "."), (",", ","), (";", "."), (";", ","), ("\t", "."), ("\t", ",")]
HABITS = [
    (*marks, *others)
    for marks, *others in product(
        MARKS,
        ["utf-8", "utf-8-sig", "utf-16", "cp1252"],
        [str, str.upper],
        [None, "", "padded"],
        [None, "Étude 2026, série 3"],
    )
]
EVERY_HABIT = (";", ",", "utf-16", str.upper, "padded", "Étude 2026, série 3")
AXIS = 940.25 + 2.5 * np.arange(32)
ROWS = np.random.default_rng(0).integers(-400, 12_000, (4, 32)) / 4
X, Y = [0.0, 2.5, 0.0, 2.5], [1.0, 1.0, 3.5, 3.5]


def save(path, rows, delimiter, decimal, encoding, case, blank, title):
    """`blank` rows are empty lines, or are padded with separators, as is the title then."""
    cells = [
        [str(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row] for row in rows
    ]
    cells[0] = list(map(case, cells[0]))
    padding = [""] * len(cells[0]) if blank else []
    if blank is not None:
        cells = [padding, cells[0], padding, *cells[1:3], padding, *cells[3:], padding]
    if title:
        cells.insert(0, [title, *padding[1:]])
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(cells)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def in_columns(*headings):
    return [headings, *zip(AXIS, *ROWS, strict=True)]


LAYOUTS = {
    "columns": (in_columns("Raman shift (cm-1)", *"abcd"), "cm-1", {}),
    "wavelengths": (in_columns("Wavelength (nm)", *"abcd"), "nm", {}),
    "no heading": (in_columns()[1:], None, {}),
    "rows": (
        [["x (mm)", "y (um)", *AXIS], *([x, y, *row] for x, y, row in zip(X, Y, ROWS, strict=True))],
        None,
        {"x_um": [1000 * x for x in X], "y_um": Y},
    ),
    "long": (
        [
            ["y", "x", "wavenumber", "intensity"],
            *zip(np.repeat(Y, 32), np.repeat(X, 32), np.tile(AXIS, 4), ROWS.ravel(), strict=True),
        ],
        "cm-1",
        {"x_um": X, "y_um": Y},
    ),
}


def spectra_in(path):
    try:
        file = read_spectra_file(path)
    except InputError as error:
        return str(error)
    positions = {name: values.tolist() for name, values in file.positions.items()}
    return file.axis.tolist(), file.intensities.tolist(), file.axis_unit, positions, file.missing


@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_spectra_are_the_same_under_every_mix_of_habits(tmp_path, layout):
    rows, unit, positions = LAYOUTS[layout]
    for habits in HABITS:
        found = spectra_in(save(tmp_path / "a.csv", rows, *habits))
        assert found == (AXIS.tolist(), ROWS.tolist(), unit, positions, 0), habits


PATIENTS, LABELS = ["007", "7", "Zoë", "P 4"], ["normal", "œdème", "normal", "œdème"]


def test_a_cohort_of_spectra_is_the_same_under_every_mix_of_habits(tmp_path):
    rows = [["patient", "label", *AXIS], *zip(PATIENTS, LABELS, *ROWS.T, strict=True)]
    for habits in HABITS:
        cohort = read_cohort(save(tmp_path / "a.csv", rows, *habits))
        spectra = [entry.rows[0].spectrum for entry in cohort.entries]
        assert [(entry.patient, entry.label) for entry in cohort.entries] == [row[:2] for row in rows[1:]], (
            habits
        )
        assert [one.intensities[0].tolist() for one in spectra] == ROWS.tolist(), habits
        assert (spectra[0].shift_cm1.tolist(), cohort.problems) == (AXIS.tolist(), []), habits


def test_a_sheet_of_files_is_the_same_under_every_mix_of_habits(tmp_path):
    files, sizes = ["a.tif", "b, c.tif", "d;e.tif", "é.tif"], [0.345, 1.125, 2.0, 0.5]
    rows = [["patient", "label", "path", "pixel_size_um"], *zip(PATIENTS, LABELS, files, sizes, strict=True)]
    for name in files:
        (tmp_path / name).touch()
    for habits in HABITS:
        cohort = read_cohort(sheet := save(tmp_path / "a.csv", rows, *habits))
        found = [row for entry in cohort.entries for row in entry.rows]
        assert [(row.patient, row.label, row.path.name, row.pixel_size_um) for row in found] == rows[1:], (
            habits
        )
        named = read_named_rows(sheet, {"case": ["patient"], "path": []}, required=["case"])
        assert [(row["case"], row["path"]) for row in named.rows.values()] == [row[::2] for row in rows[1:]]


def test_a_specimen_saved_with_every_habit_at_once_gets_the_same_diagnosis(
    run, raman_sheet, raman_model_file, tmp_path
):
    clean = raman_sheet.parent / "specimens" / "phantom0-002.txt"
    table = np.loadtxt(clean).tolist()
    rows = [["Raman shift", *(f"spot {number}" for number in range(len(table[0]) - 1))], *table]
    saved = save(tmp_path / "a.csv", rows, *EVERY_HABIT)
    expected, found = (
        json.loads(run("diagnose", raman_model_file, one, "--json")[1]) for one in (clean, saved)
    )
    assert expected["probabilities"]
    for key in ("finding", "verdict", "probabilities", "fields_used"):
        assert found[key] == expected[key]


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_decimal_comma_before_three_digits_does_not_group_thousands(tmp_path, delimiter):
    axis, counts = AXIS - 400, np.abs(ROWS[0]).round()
    lines = [f"{x:.3f}{delimiter}{y:.0f}\n".replace(".", ",") for x, y in zip(axis, counts, strict=True)]
    (tmp_path / "a.csv").write_text("".join(lines))
    assert spectra_in(tmp_path / "a.csv")[:2] == (axis.tolist(), [counts.tolist()])


def test_semicolons_settle_a_comma_only_where_all_of_its_column_has_one(tmp_path):
    (path := tmp_path / "a.csv").write_text("patient;label;400;402\nP1;a;1,250;2,500\nP2;b;3,125;4,000\n")
    assert read_cohort(path).entries[1].rows[0].spectrum.intensities.tolist() == [[3.125, 4]]
    path.write_text(path.read_text().replace("4,000", "987"))
    with pytest.raises(InputError, match="decimal mark or groups thousands"):
        read_cohort(path)


@pytest.mark.parametrize(
    "units", [["-", *["a.u."] * 4], ["(units)"] * 5, ["", *["counts"] * 4], ["nm", *"----"]]
)
def test_a_row_of_units_does_not_hide_that_the_axis_is_wavelength(tmp_path, units):
    heading, *rows = in_columns("Wavelength", *"abcd")
    path = save(tmp_path / "a.csv", [heading, units, *rows], *HABITS[0])
    assert spectra_in(path)[:3] == (AXIS.tolist(), ROWS.tolist(), "nm")
