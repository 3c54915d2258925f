"""Finding and measuring nuclei, and diagnosing a mosaic, against CellProfiler. CPU time on one thread.

Usage: python -m benchmarks.srh_speed MODEL PEER...

PEER is a command that takes an 8-bit image and a diameter, and prints JSON with CellProfiler's `cpu_s`.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import unstained
from benchmarks.acquisition import MARGIN_PX, scan, write_micro_manager
from benchmarks.timing import DATA, report, seconds
from unstained.model.workers import held_to
from unstained.srh import find_nuclei, measure_shapes
from unstained.srh.phantom import simulate
from unstained.srh.recipes import DefaultRecipe
from unstained.srh.render import render

PIXEL_UM = 0.4


def peer_seconds(peer, path, diameter_px):
    printed = subprocess.run([*peer, str(path), str(diameter_px)], capture_output=True, check=True).stdout
    return json.loads(printed)["cpu_s"]


def fields(peer):
    ours, theirs = [], []
    for row in csv.DictReader((DATA / "nuclei" / "index.csv").read_text().splitlines()):
        if row["set"] == "mixed-organs":
            path, diameter = DATA / "nuclei" / row["image"], float(row["diameter_px"])
            pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            theirs.append(peer_seconds(peer, path, diameter))
            ours.append(seconds(lambda: measure_shapes(find_nuclei(pixels, diameter)), 15))  # noqa: B023
    report("Nuclei of a mixed-organs field", statistics.mean(ours), "CellProfiler", statistics.mean(theirs))


def mosaic(model, peer, folder):
    rng = np.random.default_rng(0)
    side = 6 * 900 + 1000 + 2 * MARGIN_PX
    scanned = scan(simulate("high-grade", rng, (side, side), PIXEL_UM).image.read(), rng)
    tiles = write_micro_manager(folder / "tiles", scanned, PIXEL_UM)
    ours, theirs = [], []
    for tile in scanned.tiles[::24]:
        difference = render(unstained.Image(tile, PIXEL_UM), DefaultRecipe(), "difference").read()[0]
        cv2.imwrite(str(folder / "field.png"), difference)
        theirs.append(peer_seconds(peer, folder / "field.png", 8 / PIXEL_UM))
        ours.append(seconds(lambda: model.diagnose(tiles), 1))
    report(
        "A 7 x 7 mosaic, from its files",
        statistics.mean(ours),
        "CellProfiler (49 x a tile)",
        49 * statistics.mean(theirs),
    )


if __name__ == "__main__":
    with held_to(1), tempfile.TemporaryDirectory() as scratch:
        fields(sys.argv[2:])
        mosaic(unstained.load_model(sys.argv[1]), sys.argv[2:], Path(scratch))
