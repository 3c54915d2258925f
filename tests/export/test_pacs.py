import json
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack

import pydicom
import pytest
from pydicom.uid import (
    ImplicitVRLittleEndian,
    SecondaryCaptureImageStorage,
    VLWholeSlideMicroscopyImageStorage,
)
from pynetdicom import AE, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as FIND

from benchmarks.browsing import until
from unstained import InputError
from unstained.export.dicom import export_dicom
from unstained.export.dicom_common import item
from unstained.export.pacs import Address
from unstained.export.patient import Details

LOOPBACK = "127.0.0.1"
BOTH_KINDS = (SecondaryCaptureImageStorage, VLWholeSlideMicroscopyImageStorage)


@pytest.fixture(scope="module")
def study(corner_diagnosis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    export_dicom(corner_diagnosis, folder, Details(patient_id="P-0001"))
    return folder


@pytest.fixture(scope="module")
def orthanc(program, tmp_path_factory):
    """Orthanc cannot bind DICOM to one address, so it is told to serve only our title, from loopback."""
    folder = tmp_path_factory.mktemp("orthanc")
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "StorageDirectory": str(folder),
        "HttpServerEnabled": False,
        "DicomAet": "ARCHIVE",
        "DicomPort": port,
        "DicomCheckCalledAet": True,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {"unstained": ["UNSTAINED", LOOPBACK, port]},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([program("Orthanc"), folder / "orthanc.json"], stdout=log, stderr=log)
    try:
        until(lambda: "Orthanc has started" in (folder / "log").read_text() or process.poll() is not None)
        assert process.poll() is None, (folder / "log").read_text()
        yield f"ARCHIVE@{LOOPBACK}:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def stand_in():
    """Starts a PACS that answers each object with `answer(event)`."""
    with ExitStack() as stack:

        def start(answer, kinds=BOTH_KINDS, syntax=None):
            entity = AE()
            for kind in kinds:
                entity.add_supported_context(kind, syntax)
            server = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, answer)])
            stack.callback(entity.shutdown)
            return f"ANY@{LOOPBACK}:{server.server_address[1]}"

        yield start


def query(address, level, **keys):
    to, entity = Address.parse(address), AE("UNSTAINED")
    entity.add_requested_context(FIND)
    association = entity.associate(to.host, to.port, ae_title=to.title)
    found = [one for _, one in association.send_c_find(item(QueryRetrieveLevel=level, **keys), FIND) if one]
    association.release()
    return found


def test_orthanc_stores_the_study_a_query_finds_it_and_sending_again_makes_no_duplicates(
    run, study, corner_diagnosis, orthanc, tmp_path
):
    export_dicom(corner_diagnosis, tmp_path, Details(patient_id="P-0001"))
    uids = sorted(pydicom.dcmread(path).SOPInstanceUID for path in study.iterdir())
    for folder in (study, study, tmp_path):
        status, out, _ = run("send", folder, "--to", orthanc)
        assert status == 0
        assert "stored 5 of 5 objects." in out
        (found,) = query(orthanc, "STUDY", PatientID="P-0001", StudyInstanceUID="", ModalitiesInStudy="")
        assert sorted(found.ModalitiesInStudy) == ["OT", "SM"]
        stored = query(orthanc, "IMAGE", StudyInstanceUID=found.StudyInstanceUID, SOPInstanceUID="")
        assert sorted(one.SOPInstanceUID for one in stored) == uids


def test_orthanc_stores_jpeg_slides(run, corner_diagnosis, orthanc, tmp_path):
    export_dicom(corner_diagnosis, tmp_path, Details(patient_id="P-0002"), jpeg=True)
    assert run("send", tmp_path, "--to", orthanc)[0] == 0
    assert len(query(orthanc, "IMAGE", PatientID="P-0002", SOPInstanceUID="")) == 5


def test_orthancs_refusals_are_reported(run, study, orthanc):
    status, _, err = run("send", study, "--to", orthanc.replace("ARCHIVE", "OTHER"))
    assert status == 2
    assert "Called AE title not recognised" in err
    status, out, err = run("send", study, "--to", orthanc, "--calling-title", "STRANGER")
    assert status == 2
    assert ": stored" not in out
    assert "STRANGER" in err or "stored 0 of 5" in err


def test_a_pacs_that_is_down_or_silent_gives_a_clear_error(run, study):
    with socket.socket() as ours:
        ours.bind((LOOPBACK, 0))
        address = f"ARCHIVE@{LOOPBACK}:{ours.getsockname()[1]}"
        status, _, err = run("send", study, "--to", address)
        assert status == 2
        assert f"The PACS {address} cannot be reached" in err
        ours.listen()
        status, _, err = run("send", study, "--to", address, "--timeout", 0.3)
        assert status == 2
        assert "no DICOM answer" in err


def test_each_warning_and_refusal_is_reported_for_its_own_file(run, study, stand_in):
    answers = iter([0xB000, item(Status=0xA700, ErrorComment="disk full"), 0x0000, 0xC123, 0x1234])
    status, out, err = run("send", study, "--to", stand_in(lambda event: next(answers)))
    lines = out.splitlines()
    assert status == 1
    assert "summary.dcm: stored with a warning: Coercion of Data Elements (status B000)" in lines[0]
    assert "Out of Resources (status A700); disk full" in lines[1]
    assert [": refused" in line for line in lines] == [False, True, False, True, True]
    assert "stored 2 of 5 objects, 1 of them with a warning. The study is incomplete" in err


def test_a_pacs_without_slides_still_gets_the_summary(run, study, stand_in):
    status, out, _ = run("send", study, "--to", stand_in(lambda event: 0, BOTH_KINDS[:1]))
    assert status == 1
    assert out.count("does not accept VL Whole Slide Microscopy") == 4
    assert "summary.dcm: stored\n" in out


def test_a_pacs_that_knows_only_the_default_syntax_gets_the_same_pixels(run, study, stand_in):
    received = {}

    def keep(event):
        received[event.dataset.SOPInstanceUID] = event.dataset.PixelData
        return 0

    assert run("send", study, "--to", stand_in(keep, syntax=ImplicitVRLittleEndian))[0] == 0
    assert received == {one.SOPInstanceUID: one.PixelData for one in map(pydicom.dcmread, study.iterdir())}


def test_nothing_is_called_stored_after_the_pacs_breaks_off(run, study, stand_in):
    first = threading.Semaphore(1)
    address = stand_in(lambda event: 0 if first.acquire(blocking=False) else event.assoc.abort() or 0xC000)
    status, out, err = run("send", study, "--to", address)
    assert status == 1
    assert [out.count(words) for words in (": stored", "not confirmed", "not sent")] == [1, 1, 3]
    assert "stored 1 of 5" in err


def test_nothing_is_sent_if_one_file_is_cut_short_or_has_no_patient(run, study, stand_in, tmp_path):
    received = []
    address, folder = stand_in(received.append), shutil.copytree(study, tmp_path / "study")
    level = folder / "slide-1-level-0.dcm"
    level.write_bytes(level.read_bytes()[:-1000])
    assert "cut short" in run("send", folder, "--to", address)[2]
    unnamed = pydicom.dcmread(study / level.name)
    unnamed.PatientID = ""
    unnamed.save_as(level)
    assert "no patient ID" in run("send", folder, "--to", address)[2]
    assert not received


def test_a_folder_with_only_an_index_has_nothing_to_send(run, study, stand_in, tmp_path):
    shutil.copy(study / "summary.dcm", tmp_path / "DICOMDIR")
    status, _, err = run("send", tmp_path, "--to", stand_in(lambda event: 0))
    assert status == 2
    assert "holds no DICOM files" in err


@pytest.mark.parametrize(
    "text", ["localhost:104", "A@localhost", "A@localhost:0", f"{'A' * 17}@localhost:104"]
)
def test_a_malformed_address_is_refused(text):
    with pytest.raises(InputError, match="AE"):
        Address.parse(text)
