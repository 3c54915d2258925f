"""The console's speed, by the wall clock, with a real server and Chromium on this machine.

python -m benchmarks.console    (it writes an 800 MB mosaic in the temporary folder)
"""

import os
import shutil
import sqlite3
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

import unstained
from benchmarks.browsing import chromium, until
from benchmarks.console_stage import serve, small_model
from unstained.formats.tiff_writer import write_tiff
from unstained.raman import phantom as raman
from unstained.srh import phantom as srh
from unstained.thg import phantom as thg

FRAMES, FRAMES_A_SECOND = 200, 10
# Each gives the time at which it was first true.
_VERDICT = """name => {
    const shown = document.querySelector('.live .headline .finding:not(.tone-pending)');
    if (!shown?.textContent.includes(name)) return;
    if (shown.matches('.tone-fault')) throw new Error(shown.textContent);
    return Date.now() / 1000;
}"""
_TILES = """states => {
    const tiles = [...document.querySelectorAll('.viewer canvas')];
    return tiles.length && tiles.every(one => states.includes(one.dataset.state)) && Date.now() / 1000;
}"""


class _Repeated:
    """A picture repeated to any size, which is quicker than simulating a square centimetre."""

    def __init__(self, image: unstained.Image, side_px: int) -> None:
        self._pixels = image.read()
        self.shape, self.dtype = (1, image.channels, side_px, side_px), image.source.dtype

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> np.ndarray:
        down = self._pixels[list(channels)].take(range(rows.start, rows.stop), axis=1, mode="wrap")
        return down.take(range(columns.start, columns.stop), axis=2, mode="wrap")


def mosaic(path: Path, image: unstained.Image, side_px: int) -> Path:
    write_tiff(path, unstained.Image(_Repeated(image, side_px), image.pixel_size_um, phantom=True))
    return path


def deliver(source: Path, specimen: Path, put=os.link) -> float:
    """Returns the moment of completion. A new link touches the file's other links, so streams must copy."""
    specimen.mkdir(parents=True)
    put(source, specimen / source.name)
    (specimen / "done").touch()
    return time.time()


def when(page: Page, condition: str, argument: object) -> float:
    return page.wait_for_function(condition, arg=argument, polling=20).json_value()


def added(page: Page, case: Path, model: Path, source: Path, repeats: int) -> None:
    loaded = unstained.load_model(model)
    times_s = []
    for number in range(repeats):
        start = time.perf_counter()
        loaded.diagnose(source)
        alone_s, name = time.perf_counter() - start, f"{source.stem}-{number}"
        completed = deliver(source, case / name)
        times_s.append((alone_s, when(page, _VERDICT, name) - completed))
    # The first diagnosis in this process is cold, which would flatter the console.
    alone_s = statistics.median_low(alone for alone, _ in times_s)
    added_s = [whole - alone_s for _, whole in times_s]
    print(
        f"{source.stem}: the diagnosis alone {alone_s:.2f} s; the console adds "
        f"{statistics.median(added_s):.2f} s (median of {repeats}), at most {max(added_s):.2f} s",
        flush=True,
    )


def first_view(page: Page, name: str) -> None:
    link = page.get_by_role("link", name=name, exact=True)
    clicked = link.evaluate("link => (link.click(), Date.now() / 1000)")
    whole, sharp = (when(page, _TILES, states) - clicked for states in (["draft", "final"], ["final"]))
    print(
        f"{name}: picture and map {whole:.2f} s after the click; the exact overview at {sharp:.1f} s",
        flush=True,
    )
    page.go_back()


def responsiveness(page: Page, url: str, case: Path, source: Path) -> None:
    deliver(source, case / "busy")
    page.get_by_text("Diagnosing").first.wait_for()
    waits_s = []
    while page.locator(".headline .tone-pending").count():
        start = time.perf_counter()
        with urllib.request.urlopen(url) as response:
            response.read()
        waits_s.append(time.perf_counter() - start)
        time.sleep(0.2)
    print(
        f"During its diagnosis, the case page is served in {statistics.median(waits_s):.2f} s "
        f"(median of {len(waits_s)}), at most {max(waits_s):.2f} s",
        flush=True,
    )


def stream(page: Page, folder: Path, frame: Path) -> None:
    start, completed = time.monotonic(), {}
    for number in range(FRAMES):
        time.sleep(max(0, start + number / FRAMES_A_SECOND - time.monotonic()))
        completed[name] = deliver(frame, folder / "stream" / (name := f"stream-{number}"), shutil.copyfile)
    last, moment = list(completed.items())[-1]
    on_screen_s = when(page, _VERDICT, last) - moment
    query = """SELECT name, diagnosed_at FROM diagnoses JOIN scans ON scans.id = scan_id
        JOIN specimens ON specimens.id = specimen_id WHERE name LIKE 'stream-%'"""
    with closing(sqlite3.connect(folder / ".unstained" / "record.sqlite", timeout=60)) as database:
        until(lambda: len(database.execute(query).fetchall()) == FRAMES)
        diagnosed = dict(database.execute(query))
    lags_s = [diagnosed[name] - moment for name, moment in completed.items()]
    print(
        f"{FRAMES} THG frames at {FRAMES_A_SECOND} a second: "
        f"recorded after {statistics.median(lags_s[:50]):.2f} s (first 50) "
        f"and {statistics.median(lags_s[-50:]):.2f} s (last 50), at most {max(lags_s):.2f} s, "
        f"and {sum(lag_s > 1 for lag_s in lags_s)} after more than 1 s; "
        f"the last was on screen after {on_screen_s:.2f} s",
        flush=True,
    )


def main(scratch: Path) -> None:
    rng, folder = np.random.default_rng(0), scratch / "theatre"
    models = {modality: small_model(modality, scratch) for modality in ("thg", "srh", "raman")}
    frame, field = (
        thg.frame(thg.Tissue.TUMOUR, rng, (1000, 1000)),
        srh.simulate("high-grade", rng, (1600, 1600)).image,
    )
    spectra = raman.write_specimen(scratch / "six-spectra", "normal", rng)["path"]
    small_thg, large_thg = (mosaic(scratch / f"thg-{side}px.tif", frame, side) for side in (1000, 20_000))
    small_srh, large_srh = (mosaic(scratch / f"srh-{side}px.tif", field, side) for side in (1600, 6400))
    folder.mkdir()
    server = serve(folder, "--model", *models.values())
    try:
        with chromium() as browser:
            page, case = browser.new_page(viewport={"width": 1920, "height": 1080}), folder / "case"
            page.set_default_timeout(600_000)
            page.goto(server.url)
            for modality, source in (("raman", spectra), ("thg", small_thg), ("srh", small_srh)):
                added(page, case, models[modality], source, repeats=9)
            stream(page, folder, small_thg)
            for modality, source in (("thg", large_thg), ("srh", large_srh)):
                added(page, case, models[modality], source, repeats=3)
                first_view(page, f"{source.stem}-1")
            responsiveness(page, server.url, case, large_thg)
    finally:
        server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
