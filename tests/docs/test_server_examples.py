"""The pages whose examples start a server or talk to one."""

import json
import re
import shutil
from pathlib import Path

import trustme
from pynetdicom import AE, StoragePresentationContexts, evt

import unstained
from tests.docs.manual import PAGES, RELEASED
from tests.study.test_study_creation import readers_of
from tests.study_cases import write_cases
from unstained.model.simulation import simulate
from unstained.study.calls import Call


def test_console(reader):
    Path("FOLDER/N-2041").mkdir(parents=True)
    for modality in ("thg", "srh", "raman"):
        Path(modality).mkdir()
        shutil.copy(RELEASED / f"{modality}-default.unstained", f"{modality}/model.unstained")
    authority = trustme.CA()
    authority.cert_pem.write_to_path("authority.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path("cert.pem")
    issued.private_key_pem.write_to_path("key.pem")
    on_loopback, _, signed_in = reader.follow("console.md")
    assert "All cases" in on_loopback
    assert "All cases" in signed_in


def test_reader_study(reader):
    def each_reader_answers():
        for one in readers_of(Path("study")):
            assert one.answer(one.upcoming()[0].position, Call("not lesional", None, "gliosis"), 1)

    write_cases(Path(), 4)
    assert "Image 2 of" in reader.follow("reader-study.md", each_reader_answers)[1]
    assert Path("results/report.html").is_file()


def test_hospital_systems(reader):
    shutil.copy(RELEASED / "thg-default.unstained", "model.unstained")
    for name in ("S1", "S2"):
        Path("case-7", name).mkdir(parents=True)
        shutil.copy(RELEASED / "thg.ome.tif", Path("case-7", name))
    page = PAGES["hospital-systems.md"].read_text(encoding="utf-8")
    Path("positions.csv").write_text(re.search(r"^specimen,x,y,z\n[^`]+", page, re.M)[0])
    patients, archive = [], AE("ARCHIVE")
    archive.supported_contexts = StoragePresentationContexts
    store = (evt.EVT_C_STORE, lambda event: patients.append(event.dataset.PatientID) or 0)
    reader.ports[4242] = archive.start_server(("127.0.0.1", 0), False, evt_handlers=[store]).server_address[1]
    try:
        reader.follow("hospital-systems.md")
    finally:
        archive.shutdown()
    assert patients == ["P-0007"] * len(list(Path("dicom/S1").iterdir())) != []
    assert Path("qupath/S1/image-1.geojson").is_file()
    markups = json.loads(Path("case-7.mrk.json").read_text(encoding="utf-8"))["markups"]
    assert [point["position"] for one in markups for point in one["controlPoints"]] == [
        [-12.5, 30.2, 4],
        [-18, 27.5, 9.5],
    ]


def test_large_cohorts(reader):
    simulate("raman", Path(), patients=2, labels=["normal", "high-grade"])
    reader.follow("large-cohorts.md")
    assert any(Path("cache").iterdir())
    assert (
        unstained.load_model("cluster-run/model.unstained").validation
        == unstained.load_model("run/model.unstained").validation
    )
