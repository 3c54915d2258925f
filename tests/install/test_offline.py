"""`train`, `diagnose` and `demo` use no network, as the kernel sees them.

strace follows every thread and process, so native libraries and workers count. It also makes every `connect`
fail, so that a fault found here is not also a leak.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
STRACE = [
    *("strace", "--follow-forks", "--seccomp-bpf"),
    *("--trace=connect,sendto,sendmsg,sendmmsg", "--inject=connect:error=ENETUNREACH"),
]
IN_A_WORKER = """
import socket, sys, loky

def reach(address):
    socket.socket().connect_ex(address)
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"", address)

loky.get_reusable_executor(1).submit(reach, ("127.0.0.1", int(sys.argv[1]))).result()
"""


@pytest.fixture
def observe(tmp_path):
    """Runs `python ARGUMENTS`. Returns its output, and its calls to any IP address.

    Loopback counts too, since a resolver or a proxy may listen there.
    """
    if not shutil.which("strace"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("strace is not installed")
    # Unstained must turn ONNX Runtime's telemetry off by itself.
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}

    def python(*arguments):
        command = [*STRACE, "--output=calls", sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, [one for one in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in one]

    return python


def test_a_workers_connection_and_datagram_are_seen_and_the_connection_is_stopped(observe):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(server.getsockname())
        port = server.getsockname()[1]
        _, (connection, datagram) = observe("-c", IN_A_WORKER, port)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "connect(" in connection
    assert "sendto(" in datagram
    assert all(f'htons({port}), sin_addr=inet_addr("127.0.0.1")' in one for one in (connection, datagram))


def test_the_demo_which_runs_train_and_diagnose_uses_no_network(observe):
    out, calls = observe("-m", "unstained", "demo", "--modality", "raman")
    normal, tumour, infiltrated, unusable = re.findall(r"\.txt: ([A-Z -]+)$", out, re.M)
    assert (normal, tumour, unusable) == ("NO TUMOUR DETECTED", "TUMOUR", "NON-DIAGNOSTIC")
    assert infiltrated in ("TUMOUR", "UNCERTAIN")
    assert "unstained serve" in out
    assert calls == []


@pytest.mark.parametrize("modality", ["thg", "srh"])
def test_diagnosing_an_image_uses_no_network(observe, modality):
    model, image = RELEASED / f"{modality}-default.unstained", RELEASED / f"{modality}.ome.tif"
    out, calls = observe("-m", "unstained", "diagnose", model, image, "--out", "out")
    assert "1 used" in out
    assert calls == []
