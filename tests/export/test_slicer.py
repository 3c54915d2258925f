import json

import jsonschema
import pytest

from unstained import Finding, InputError
from unstained.export.slicer import Biopsy, markups

TEXT, SWITCH = {"type": "string"}, {"type": "boolean"}


def triple(**limits):
    return {"type": "array", "items": {"type": "number", **limits}, "minItems": 3, "maxItems": 3}


def only(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


# The rules of Slicer's markups schema 1.0.3 for the keys that we write. The published one allows
# unknown keys, and so would let a misspelt one through.
POINT = only(
    id=TEXT,
    label=TEXT,
    description=TEXT,
    position=triple(),
    positionStatus={"enum": ["undefined", "preview", "defined"]},
    locked=SWITCH,
)
DISPLAY = only(
    color=triple(minimum=0, maximum=1),
    selectedColor=triple(minimum=0, maximum=1),
    glyphType={"enum": ["Cross2D", "ThickCross2D", "Triangle2D", "Square2D", "Circle2D", "Sphere3D"]},
    glyphScale={"type": "number", "minimum": 0},
    pointLabelsVisibility=SWITCH,
)
MARKUP = only(
    type={"const": "Fiducial"},
    name=TEXT,
    coordinateSystem={"enum": ["LPS", "RAS"]},
    coordinateUnits={"enum": ["mm", "um"]},
    locked=SWITCH,
    controlPoints={"type": "array", "items": POINT},
    display=DISPLAY,
)
SCHEMA = only(**{"@schema": {"pattern": r"markups-schema-v1\.0\.3\.json#$"}}, markups={"items": MARKUP})


def summary(finding):
    return {
        "finding": finding,
        "verdict": "inconclusive",
        "reason": "",
        "tumour_fraction": None,
        "fields_used": 1,
        "fields_rejected": 0,
    }


@pytest.fixture
def export(run, corner_diagnosis, tmp_path):
    def with_sheet(text, *flags, case=corner_diagnosis.parent):
        (tmp_path / "positions.csv").write_text(text)
        out = tmp_path / "case.mrk.json"
        status, _, err = run(
            "export", case, "--to", "slicer", "--out", out, "--positions", tmp_path / "positions.csv", *flags
        )
        return status, err, json.loads(out.read_text()) if out.exists() else None

    return with_sheet


def test_each_finding_has_its_own_colour_shape_and_words():
    found = markups([Biopsy(f"S{n}", (n, 2, 3), summary(one)) for n, one in enumerate(Finding)], "lps")
    jsonschema.validate(found, SCHEMA)
    lists = found["markups"]
    assert {one["coordinateSystem"] for one in lists} == {"LPS"}
    assert len({one["display"]["glyphType"] for one in lists}) == 4
    assert len({tuple(one["display"]["selectedColor"]) for one in lists}) == 4
    assert [one["controlPoints"][0]["label"] for one in lists] == [
        "S0: TUMOUR, kind uncertain",
        "S1: NO TUMOUR DETECTED",
        "S2: UNCERTAIN",
        "S3: NON-DIAGNOSTIC",
    ]


@pytest.mark.parametrize("position", [(1, 2), (1, 2, float("nan")), (1, 2, 30_000)])
def test_a_position_that_is_not_in_millimetres_is_refused(position):
    with pytest.raises(InputError, match="millimetres"):
        markups([Biopsy("S1", position, summary("tumour"))], "RAS")


def test_positions_are_written_as_given_under_the_system_that_was_stated(export):
    status, _, found = export("Specimen;X (mm);Y (mm);Z (mm)\ns1;-12,5;30;4,25\n", "--coordinates", "RAS")
    jsonschema.validate(found, SCHEMA)
    (markup,) = found["markups"]
    (point,) = markup["controlPoints"]
    assert (status, markup["coordinateSystem"], point["position"]) == (0, "RAS", [-12.5, 30, 4.25])
    assert point["label"] == "S1: PHANTOM - TUMOUR"
    assert markup["name"].startswith("PHANTOM")


@pytest.mark.parametrize(
    ("sheet", "flags", "complaint"),
    [
        ("specimen,x,y,z\nS1,1,2,3", (), "LPS or RAS"),
        ("specimen,x,y,z,coordinates\nS1,1,2,3,LPS", ("--coordinates", "RAS"), "Both LPS and RAS"),
        ("specimen,x,y,z,coordinates\nS2,1,2,3,LPS", (), "no diagnosis of S2"),
        ("specimen,x,y,z,coordinates\nS1,1,left,3,LPS", (), "row 2: x, y and z must be numbers"),
        ("specimen,x,y,z,coordinates\nS1,1,2,3,LPS\nS1,4,5,6,LPS", (), "already has a position"),
    ],
)
def test_nothing_about_a_position_is_guessed(export, sheet, flags, complaint):
    status, err, found = export(sheet, *flags)
    assert (status, found) == (2, None)
    assert complaint in err


def test_biopsies_whose_names_differ_only_in_letter_case_keep_their_own_findings(
    export, diagnosed, small_source, tmp_path
):
    case = diagnosed(small_source, tmp_path / "case" / "A1").parent
    if (case / "a1").exists():
        pytest.skip("this file system ignores letter case")
    diagnosed(small_source, case / "a1", finding=Finding.NO_TUMOUR, verdict="normal")
    (markup,) = export("specimen,x,y,z,coordinates\na1,1,2,3,LPS", case=case)[2]["markups"]
    assert markup["controlPoints"][0]["label"] == "a1: PHANTOM MODEL - NO TUMOUR DETECTED"


def test_a_biopsy_without_a_position_is_named_and_a_changed_one_refused(
    export, diagnosed, small_source, tmp_path
):
    for name in ("S1", "S2"):
        diagnosed(small_source, tmp_path / "case" / name)
    sheet = "specimen,x,y,z,coordinates\nS1,1,2,3,LPS"
    status, err, _ = export(sheet, case=tmp_path / "case")
    assert status == 1
    assert "no position: S2" in err
    small_source.write_bytes(small_source.read_bytes() + b"\0")
    assert "not what was diagnosed" in export(sheet, "--overwrite", case=tmp_path / "case")[1]
