"""The pages whose examples are on images."""

import shutil
from pathlib import Path

import numpy as np

import unstained
from tests.docs.manual import RELEASED
from unstained.formats.tiff_writer import write_tiff
from unstained.srh import phantom as srh
from unstained.srh.phantom_scan import scanned_size_px, write_tiles
from unstained.thg import phantom as thg
from unstained.thg.phantom_layouts import Tissue, solid


def test_images(reader):
    shutil.copy(RELEASED / "thg.ome.tif", "FILE")
    assert "320" in reader.follow("images.md")[0]


def test_thg(reader):
    shutil.copy(RELEASED / "thg.ome.tif", "mosaic.ome.tif")
    write_tiff(
        Path("stack.tif"), thg.scan(solid(Tissue.NORMAL), np.random.default_rng(0), (256, 256), (0, 20))
    )
    reader.follow("thg.md")
    for name in ["result/mosaic/tumour-map.png", "quality/quality.csv", "mosaic.png"]:
        assert Path(name).is_file()
    assert reader.variables["image"].height == reader.variables["mask"].height == 20_000


def test_thg_networks(reader):
    rng, lines = np.random.default_rng(0), ["patient,label,path"]
    for number, tissue in enumerate([Tissue.NORMAL, Tissue.TUMOUR] * 4):
        write_tiff(Path(f"{number}.ome.tif"), thg.frame(tissue, rng, (128, 128)))
        lines.append(f"P{number},{tissue.name.lower()},{number}.ome.tif")
    Path("cohort.csv").write_text("\n".join(lines))
    reader.follow("thg-networks.md")
    recipes = {unstained.load_model(path).recipe.name for path in Path().glob("*/model.unstained")}
    assert recipes == {"default", "paper"}


def test_srh(reader):
    rng = np.random.default_rng(0)
    write_tiles(Path("tiles"), srh.simulate("high-grade", rng, scanned_size_px(1, 2)).image, rng)
    y, x = np.indices((120, 180)) % 60 - 30
    write_tiff(
        Path("nuclei.tif"), unstained.Image(rng.poisson(100 + 400 * (np.hypot(y, x) < 10)).astype("u2"), 0.5)
    )
    reader.follow("srh.md")
    for name in ["result/tiles/report.html", "section.png", "cells/cells.csv"]:
        assert Path(name).is_file()
    assert len(reader.variables["shapes"]["area"]) == 6
