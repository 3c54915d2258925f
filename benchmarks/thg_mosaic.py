"""Time and memory to map 1 cm²: `python -m benchmarks.thg_mosaic [MODEL]`. Needs 2 GB of temporary space."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

import unstained
from benchmarks.thg_trust import phantom_model
from benchmarks.timing import cost, seconds
from unstained.formats.tiff_writer import write_tiff
from unstained.model.workers import held_to
from unstained.thg import phantom, phantom_layouts

SIDE_PX = 20_000
FRAME_PX = 1000


def write_inputs(folder: Path) -> None:
    """Painting is slower than mapping, so one piece is mirrored to fill the mosaic. All of it is tissue."""
    rng = np.random.default_rng(0)
    piece = phantom.scan(phantom_layouts.edge(rng), rng, (4000, 4000)).read()[0]
    pixels = np.pad(piece, (0, SIDE_PX - len(piece)), mode="symmetric")
    write_tiff(folder / "tiled.ome.tif", unstained.Image(pixels, 0.5, phantom=True))
    tifffile.imwrite(folder / "one-strip.tif", pixels)
    write_tiff(folder / "frame.ome.tif", unstained.Image(piece[:FRAME_PX, :FRAME_PX], 0.5, phantom=True))


def main() -> None:
    with tempfile.TemporaryDirectory() as name, held_to(1):
        write_inputs(folder := Path(name))
        path = folder / "model.unstained"
        (unstained.load_model(sys.argv[1]) if sys.argv[1:] else phantom_model()).save(path)
        model, frame = unstained.load_model(path, threads=1), unstained.read(folder / "frame.ome.tif")
        in_memory = unstained.Image(frame.read(), 0.5)
        for file in ("tiled.ome.tif", "one-strip.tif"):
            for task, extra in (("verdict", ["--json"]), ("maps and report", ["--out", folder / file[:3]])):
                before_s = seconds(lambda: model.diagnose(in_memory), repeats=40)
                _, cpu_s, peak_gb = cost(
                    "diagnose", path, folder / file, "--pixel-size", 0.5, "--jobs", 1, *extra
                )
                frame_s = (before_s + seconds(lambda: model.diagnose(in_memory), repeats=40)) / 2
                ratio = cpu_s / frame_s / (SIDE_PX / FRAME_PX) ** 2
                print(
                    f"{file}, {task}: {cpu_s:.1f} s, {peak_gb:.2f} GB; "
                    f"a frame in memory {frame_s * 1e3:.1f} ms; {ratio:.2f}x its cost per pixel",
                    flush=True,
                )


if __name__ == "__main__":
    main()
