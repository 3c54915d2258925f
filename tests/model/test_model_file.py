import hashlib
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unstained
from unstained.model import file


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return target


@pytest.fixture
def specimen(raman_sheet):
    return raman_sheet.parent / "specimens" / "phantom0-002.txt"


def test_a_new_process_gives_the_same_diagnosis_without_any_learning_library(
    raman_model, raman_model_file, specimen
):
    script = (
        "import sys; from unstained.cli import main; main(sys.argv[1:]); "
        "heavy = {'sklearn', 'torch', 'onnx', 'scipy', 'matplotlib', 'numba', 'nicegui', 'cv2'}; "
        "print(sorted(heavy & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, "diagnose", raman_model_file, specimen, "--json"]
    summary, loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    expected, found = raman_model.diagnose(specimen).summary(), json.loads(summary)
    assert found.pop("probabilities") == pytest.approx(expected.pop("probabilities"), abs=1e-6)
    assert found == expected
    assert loaded == "[]"


def test_the_same_seed_gives_the_same_file_and_another_does_not(raman_sheet, raman_model_file, tmp_path):
    for seed in (0, 1):
        unstained.train(raman_sheet, modality="raman", folds=3, jobs=1, seed=seed).save(tmp_path / f"{seed}")
    assert (tmp_path / "0").read_bytes() == raman_model_file.read_bytes() != (tmp_path / "1").read_bytes()


def test_the_file_holds_no_patient_path_or_pickle(raman_model_file, raman_sheet):
    with zipfile.ZipFile(raman_model_file) as archive:
        assert {name.rsplit(".")[-1] for name in archive.namelist()} == {"json", "onnx", "npy"}
        everything = b"".join(map(archive.read, archive.namelist()))
    assert b"phantom0-" not in everything
    assert raman_sheet.parent.name.encode() not in everything


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(raman_model_file, share):
    content, cut = raman_model_file.read_bytes(), raman_model_file.with_name("cut")
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(unstained.InputError, match="damaged or incomplete"):
        unstained.load_model(cut)


@given(st.integers(-700, 10**5), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(raman_model, raman_model_file, position, flip):
    content, flipped = bytearray(raman_model_file.read_bytes()), raman_model_file.with_name("flipped")
    content[position] ^= flip
    flipped.write_bytes(content)
    try:
        model = unstained.load_model(flipped)
    except unstained.InputError:
        return
    assert (model.rules, model.scorer.scorer.graph) == (raman_model.rules, raman_model.scorer.scorer.graph)


def test_an_altered_member_is_named(raman_model_file, tmp_path):
    def change(members):
        members["model.json"] = members["model.json"].replace(
            b'"phantom_model": true', b'"phantom_model": false'
        )

    with pytest.raises(unstained.InputError, match=r"altered .* model\.json"):
        unstained.load_model(rewritten(raman_model_file, tmp_path / "model", change))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("scorer.onnx", b"", b"junk"), ("fingerprints.npy", b"}", b"("), ("model.json", b'"raman"', b"[]")],
)
def test_a_malformed_member_is_refused_though_its_checksum_fits(raman_model_file, tmp_path, name, old, new):
    def change(members):
        members[name] = members[name].replace(old, new, 1)
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"][name] = hashlib.sha256(members[name]).hexdigest()
        members["manifest.json"] = json.dumps(manifest)

    with pytest.raises(unstained.InputError, match="damaged or incomplete"):
        unstained.load_model(rewritten(raman_model_file, tmp_path / "model", change))


def test_a_newer_format_asks_for_an_upgrade(raman_model_file, tmp_path):
    def change(members):
        members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | {"format_version": 2})

    with pytest.raises(unstained.InputError, match=r"newer format version 2.*Upgrade"):
        unstained.load_model(rewritten(raman_model_file, tmp_path / "model", change))


def test_an_archive_that_would_unpack_too_far_is_refused(raman_model_file, monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(unstained.InputError, match="more than the limit"):
        unstained.load_model(raman_model_file)


def test_saving_neither_replaces_a_file_unasked_nor_leaves_half_of_one(raman_model, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("mine")
    with pytest.raises(unstained.InputError, match="Not replacing"):
        raman_model.save(path)
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        raman_model.save(path, overwrite=True)
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("model", "mine")]


def test_a_path_and_the_same_spectra_in_either_direction_agree(raman_model, specimen):
    spectra = unstained.read(specimen)
    backwards = unstained.Spectra(spectra.shift_cm1[::-1], spectra.intensities[:, ::-1])
    np.testing.assert_array_equal(
        raman_model.diagnose(backwards).evidence.scores, raman_model.diagnose(specimen).evidence.scores
    )
