"""Follows a page of the manual, in a scratch folder that the test has given the files which the page names.

Examples run as written and in order, with two kinds of change:

- Servers listen on 127.0.0.1, on a free port.
- Except in the README, `cheapened` adds flags that cap patients, folds, training steps and processes.
  These tests show that the examples work, not that their models are any good.
"""

import re
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest

from benchmarks.browsing import Server, until
from tests.docs.manual import examples

ADDRESS = re.compile(r"\b(?:0\.0\.0\.0|127\.0\.0\.1|localhost)\b")
PORT = re.compile(r"(?<=127\.0\.0\.1:)[1-9]\d*|(?<=--port )\d+")


def cheapened(words):
    match words:
        case ["simulate", *_]:
            return [*words, "--patients", "2"]
        case ["train", *_] if "thg" in words:
            length = "epochs=1" if "paper" in words else "steps=2"
            return [*words, "--folds", "2", "--jobs", "1", "--set", length]
        case ["train", *_]:
            return [*words, "--folds", "2", "--jobs", "1"]
        case ["evaluate" | "diagnose", *_]:
            return [*words, "--jobs", "1"]
        case ["worker", *_]:
            return [*words, "--nworkers", "1"]
    return words


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def front_page(arguments):
    """Start a server, sign in if it has a secret, fetch its page or a reader's, and stop it."""
    server, flags = Server("-m", "unstained", *arguments, "--port", 0), dict(pairwise(arguments))
    try:
        tls = ssl.create_default_context(cafile="authority.pem") if "--certificate" in flags else None
        browser = build_opener(ProxyHandler({}), HTTPSHandler(context=tls), HTTPCookieProcessor())
        if "--secret-file" in flags:
            secret = Path(flags["--secret-file"]).read_text().strip()
            browser.open(server.url, urlencode({"secret": secret}).encode()).close()
        link = rf"{re.escape(server.url)}/\S+(?=\s)" if arguments[0] == "study" else re.escape(server.url)
        with browser.open(until(lambda: re.search(link, server.output()))[0]) as response:
            return response.read().decode()
    finally:
        server.kill()


class Reader:
    def __init__(self, run, stack):
        self._run, self._stack = run, stack
        self.ports = {}
        """The port that stands in for each of the page's."""
        self.variables = {}
        """What the Python examples have left."""

    def follow(self, name, after_command=lambda: None):
        """Returns what each command printed, or for a server its page."""
        outputs = []
        for example in (one for one in examples(name) if one.runs):
            if example.is_python:
                exec(compile(example.text, name, "exec"), self.variables)
            else:
                text = PORT.sub(self._port, ADDRESS.sub("127.0.0.1", example.text))
                outputs.append(self._command(example._replace(text=text).words, cheap=name != "README.md"))
                after_command()
        return outputs

    def _port(self, match):
        return str(self.ports.setdefault(int(match[0]), free_port()))

    def _command(self, words, *, cheap):
        match words:
            case ["python", *arguments, ">", file]:
                Path(file).write_bytes(subprocess.check_output([sys.executable, *arguments]))
                return ""
            case ["dask", *arguments]:
                command = [sys.executable, "-m", "dask", *cheapened(arguments)]
                process = self._stack.enter_context(subprocess.Popen(command))
                self._stack.callback(process.terminate)
                return ""
            case ["unstained", "serve", *_] | ["unstained", "study", "serve", *_]:
                return front_page(words[1:])
            case ["unstained", *arguments]:
                status, out, errors = self._run(*(cheapened(arguments) if cheap else arguments))
                assert status == 0, f"{' '.join(words)}\n{errors}"
                return out
        pytest.fail(f"There is no way yet to run: {' '.join(words)}")


@pytest.fixture
def reader(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield Reader(run, stack)
