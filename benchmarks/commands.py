"""Times every command and public function, cold and warm, on small and large phantoms.

python -m benchmarks.commands [MODALITY...]

Cold is a whole new process. Warm is the same work again in a process that has done it. The servers are
timed by `console`, and `train` on large cohorts by `scale`.
"""

import contextlib
import io
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import unstained
from benchmarks.console_stage import small_model
from benchmarks.timing import cost, seconds
from unstained.cli import main
from unstained.formats.text_spectra import write_spectra
from unstained.formats.tiff_writer import write_tiff
from unstained.model.registry import MODALITIES
from unstained.raman import phantom as raman
from unstained.srh import phantom as srh
from unstained.thg import phantom as thg

SIZES = {"raman": (3, 7000), "thg": (900, 7300), "srh": (900, 7300)}
"""Spectra, or pixels a side."""
_PIECE_PX = 1900


def write_specimen(modality: str, size: int, stem: Path) -> Path:
    rng = np.random.default_rng(size)
    if modality == "raman":
        write_spectra(path := stem.with_suffix(".txt"), raman.simulate(["high-grade"] * size, rng))
        return path
    shape = (min(size, _PIECE_PX),) * 2
    piece = (
        thg.frame(thg.Tissue.TUMOUR, rng, shape)
        if modality == "thg"
        else srh.simulate("high-grade", rng, shape).image
    )
    beyond = (0, size - shape[0])
    pixels = np.pad(piece.read(), ((0, 0), beyond, beyond), "symmetric")
    write_tiff(
        path := stem.with_suffix(".ome.tif"), unstained.Image(pixels, piece.pixel_size_um, phantom=True)
    )
    return path


def command(name: str, *arguments: object, out: Path | None = None) -> None:
    line = [*map(str, arguments), *(["--out", str(out)] if out else [])]

    def afresh() -> None:
        if out is not None:
            shutil.rmtree(out.parent, ignore_errors=True)

    afresh()
    cold = cost(*line)
    # A first run in this process loads the libraries. In a long one that hardly shows.
    for _ in range(1 + (cold.wall_s < 8)):
        afresh()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            start = time.perf_counter()
            main(line)
    print(f"{name}: cold {cold}; warm {time.perf_counter() - start:.2f} s", flush=True)


def function(name: str, work) -> None:
    print(f"{name}: {seconds(work, 3, time.perf_counter) * 1e3:.1f} ms", flush=True)


def on_specimen(modality: str, size: int, model: Path, folder: Path) -> None:
    path, which, out = (
        write_specimen(modality, size, folder / str(size)),
        ("--modality", modality),
        folder / "o",
    )
    diagnosed, tag = folder / "diagnosed" / "all", f"{modality} {size}"
    command(f"{tag}: inspect", "inspect", path)
    command(f"{tag}: diagnose --json", "diagnose", model, path, "--json")
    command(f"{tag}: diagnose --out", "diagnose", model, path, out=diagnosed)
    command(f"{tag}: measure", "measure", path, *which, out=out / "measured")
    loaded, opened = unstained.load_model(model), unstained.read(path)
    function(f"{tag}: read()", lambda: unstained.read(path))
    function(f"{tag}: Model.diagnose()", lambda: loaded.diagnose(opened))
    if modality == "raman":
        function(f"{tag}: despike()", lambda: unstained.raman.despike(opened))
        function(f"{tag}: preprocess()", lambda: unstained.raman.preprocess(opened))
        (places := folder / "places.csv").write_text(f"specimen,x,y,z,coordinates\n{size},1,2,3,RAS\n")
        slicer = ("export", diagnosed, "--to", "slicer", "--positions", places)
        command(f"{tag}: export --to slicer", *slicer, out=out / "case.mrk.json")
        return
    command(f"{tag}: render", "render", path, *which, out=out / "picture.ome.tif")
    for target, more in (("dicom", ["--patient-id", "0"]), ("qupath", [])):
        command(f"{tag}: export --to {target}", "export", diagnosed, "--to", target, *more, out=out / target)
    if modality == "srh":
        lipid, protein = opened.read(0, None, slice(4000), slice(4000)).astype(np.float32)
        labels = unstained.srh.find_nuclei(nuclear := protein - lipid)
        function(f"{tag}: find_nuclei() on {len(lipid)} px", lambda: unstained.srh.find_nuclei(nuclear))
        function(f"{tag}: measure_shapes()", lambda: unstained.srh.measure_shapes(labels))


def on_cohort(modality: str, model: Path, folder: Path) -> None:
    which, cohort, out = ("--modality", modality), folder / "new" / "cohort", folder / "o"
    sheet, brief = cohort / "cohort.csv", ["--set", "steps=40"] * (modality == "thg")
    command(f"{modality}: simulate", "simulate", *which, "--patients", 6, "--seed", 9, out=cohort)
    command(f"{modality}: cohort", "cohort", cohort / "specimens", out=out / "draft.csv")
    command(f"{modality}: train --check", "train", sheet, *which, "--check")
    command(f"{modality}: train", "train", sheet, *which, *brief, out=out / "trained")
    command(
        f"{modality}: evaluate",
        "evaluate",
        out / "trained" / "model.unstained",
        model.with_name(f"{modality}-cohort") / "cohort.csv",
        out=folder / "e" / "evaluated",
    )
    command(f"{modality}: inspect a model", "inspect", model)
    function(f"{modality}: load_model()", lambda: unstained.load_model(model))


def on_study(folder: Path) -> None:
    out, rows = folder / "s" / "study", []
    for case in range(30):
        pair = (write_specimen("thg", size, folder / str(size)) for size in (900 + case, 930 + case))
        rows.append(",".join(map(str, [case, "normal" if case % 2 else "glioma", *pair])))
    (cases := folder / "cases.csv").write_text("\n".join(["case,diagnosis,H&E,SRH", *rows]))
    drawn = "--render", "H&E=thg", "--render", "SRH=thg"
    command("study create, 30 cases", "study", "create", cases, "--readers", 3, *drawn, out=out)


if __name__ == "__main__":
    command("--help", "--help")
    for chosen in sys.argv[1:] or MODALITIES:
        with tempfile.TemporaryDirectory() as scratch:
            trained = small_model(chosen, Path(scratch))
            on_cohort(chosen, trained, Path(scratch))
            for each in SIZES[chosen]:
                on_specimen(chosen, each, trained, Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        on_study(Path(scratch))
