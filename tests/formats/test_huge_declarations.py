"""Under a cap on memory and time, the real commands refuse small files that declare something huge."""

import gzip
import hashlib
import io
import json
import re
import struct
import subprocess
import sys
import zipfile
import zlib
from functools import partial

import imagecodecs
import numpy as np
import openpyxl
import pydicom
import pytest
import tifffile
from PIL import Image as Pictures

from benchmarks.acquisition import Scan, write_dicom, write_micro_manager
from benchmarks.spectra_files import write_spc, write_spe, write_wdf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")

CAPPED = """
import contextlib, io, json, resource, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
from unstained.cli import main
for arguments in json.load(sys.stdin):
    # Each command gets a few seconds of the processor, however busy the machine is.
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 6, resource.RLIM_INFINITY))
    with contextlib.redirect_stderr(told := io.StringIO()), contextlib.redirect_stdout(told):
        status = main(arguments)
    print(json.dumps([status, told.getvalue()]), flush=True)
"""
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)
AXIS, ROWS = 600 + 2.5 * np.arange(32), PIXELS[:4].astype(int)
HUGE, LARGE_SIDE = 2**31 - 1, 30_000
"""An image of `LARGE_SIDE` is within the limits, but far above the cap."""
GIGABYTE = 1000 * 2**20


def patched(write, offset, layout, *values):
    def make(path):
        write(path)
        struct.pack_into(layout, content := bytearray(path.read_bytes()), offset, *values)
        path.write_bytes(content)

    return make


def deflated(start, filling, size):
    """A raw Deflate stream of `size` bytes, made by repeating one block, and the checksum of those bytes."""
    packer, block, checksum = (
        zlib.compressobj(wbits=-15),
        filling * (2**20 // len(filling)),
        zlib.crc32(start),
    )
    head, body = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (start, block))
    for _ in range(size // 2**20):
        checksum = zlib.crc32(block, checksum)
    return head + body * (size // 2**20) + packer.flush(), checksum


def tiff(path, tags=None, pixels=PIXELS, **options):
    tifffile.imwrite(path, pixels, **{"metadata": None} | options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in (tags or {}).items():
            file.pages.first.tags[name].overwrite(value, dtype="I")


def sides(side, **others):
    return {"ImageWidth": side, "ImageLength": side} | (others or {"RowsPerStrip": side})


def tiff_with_a_long_tag(path):
    tiff(path)
    with tifffile.TiffFile(path) as file:
        entry = file.pages.first.tags["StripOffsets"].offset
    patched(lambda _: None, entry + 4, "<I", HUGE)(path)


def tiff_of_one_tile_repeated(path):
    tiff(path, pixels=np.zeros((2000, 2000), np.uint8), tile=(2000, 2000), compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in file.pages.first.tags.values():
            if tag.name in ("TileOffsets", "TileByteCounts", "ImageWidth", "ImageLength"):
                tag.overwrite(tag.value * 2500 if tag.name[0] == "T" else 100_000, dtype="I")


def with_large_jpeg(write):
    """The JPEG stream inside the file has a size of its own."""

    def make(path):
        write(path)
        size_at = path.read_bytes().index(b"\xff\xc0\x00\x0b") + 5
        patched(lambda _: None, size_at, ">HH", 65_000, 65_000)(path)

    return make


def ome(old, new, prologue=""):
    def make(path):
        tifffile.imwrite(path, PIXELS, ome=True)
        xml = tifffile.tiffcomment(path)
        assert old in xml
        tifffile.tiffcomment(path, xml.replace(old, new).replace("?>", "?>" + prologue, 1))

    return make


def micro_manager(path):
    one = Scan([PIXELS[None]], np.zeros((1, 2), int), np.zeros((1, 2)), np.zeros((1, 2)))
    next(write_micro_manager(path.with_suffix(""), one, 1).iterdir()).rename(path)


def far_grid(folder):
    folder.mkdir()
    for label in ("0000_0000", "9999_9999"):
        tiff(folder / f"scan_Pos_{label}.tif")


def far_tiles(folder):
    far_grid(folder)
    (folder / "TileConfiguration.txt").write_text(
        "scan_Pos_0000_0000.tif; ; (0, 0)\nscan_Pos_9999_9999.tif; ; (1e9, 1e9)\n"
    )


def png(path, side, mode="L"):
    Pictures.fromarray(PIXELS).convert(mode).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def bmp(side, mode="L", compression=0):
    def write(path):
        Pictures.fromarray(PIXELS).convert(mode).save(path)

    return patched(patched(write, 18, "<ii", side, side), 30, "<I", compression)


def dicom(path, pixels=PIXELS, syntax=None, **elements):
    write_dicom(path, pixels, None)
    dataset = pydicom.dcmread(path)
    if syntax == pydicom.uid.JPEGBaseline8Bit:
        dataset.PixelData = pydicom.encaps.encapsulate([imagecodecs.jpeg_encode(pixels)])
        dataset.file_meta.TransferSyntaxUID = syntax
    elif syntax:
        dataset.compress(syntax)
    dataset.update(elements)
    dataset.save_as(path)


def deflated_dicom(path):
    dicom(path)
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(path)
    (meta_bytes,) = struct.unpack_from("<I", content := path.read_bytes(), 140)
    path.write_bytes(content[: 144 + meta_bytes] + deflated(b"", b"\0", GIGABYTE)[0])


def gzipped(filling):
    def make(path):
        stream, checksum = deflated(b"", filling, GIGABYTE)
        path.write_bytes(gzip.compress(b"")[:10] + stream + struct.pack("<II", checksum, GIGABYTE))

    return make


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def zip_bomb(members, name, start, declared):
    """`name` holds a gigabyte, and the archive's directory says that it holds `declared` bytes."""

    def make(path):
        stream, checksum = deflated(start, b" ", GIGABYTE)
        others = {other: content for other, content in members.items() if other != name}
        zipped(path, others | {name: stream}, zipfile.ZIP_STORED)
        content = bytearray(path.read_bytes())
        for method_at in (content.rindex(b"PK\x03\x04") + 8, content.rindex(b"PK\x01\x02") + 10):
            struct.pack_into("<H4xIII", content, method_at, 8, checksum, len(stream), declared + len(start))
        path.write_bytes(content)

    return make


def workbook_members(**cells):
    book = openpyxl.Workbook()
    book.active.append(["patient", "label", "path"])
    for place, value in cells.items():
        book.active[place] = value
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


TAB = "xl/worksheets/sheet1.xml"


def workbook(old=b"", new=b"", **cells):
    def make(path):
        members = workbook_members(**cells)
        assert old in members[TAB]
        zipped(path, members | {TAB: members[TAB].replace(old, new)})

    return make


def model_with_a_huge_array(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
    members = {"model.json": b"{}", "fingerprints.npy": array.getvalue()}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = {"format": "unstained-model", "format_version": 1, "sha256": checksums}
    zipped(path, members | {"manifest.json": json.dumps(manifest)})


def written(text):
    return lambda path: path.write_text(text)


def spe_3(path):
    write_spe(path, ROWS[:, None], wavelengths=AXIS)
    path.write_bytes(path.read_bytes().replace(b'count="4"', b'count="1999999"'))


def jcamp(points, blocks=1):
    header = f"##TITLE=t\n##FIRSTX=100\n##LASTX=900\n##NPOINTS={points}\n"
    return written(f"{header}##XYDATA=(X++(Y..Y))\n1As{points}\n##END=\n" * blocks)


def labspec_xml(path):
    def axis(kind):
        values = " ".join(map(str, range(100, 1100)))
        return f'<LSX><LSX ID="0x6D707974">{kind}</LSX><LSX ID="0x7D6CD4DB">{values}</LSX></LSX>'

    axes = "".join(map(axis, ["Intens", "Spectr", "X", "Y", "Z"]))
    path.write_text(f'<LSX_Data><LSX_Tree><LSX><LSX ID="0x7B697861">{axes}</LSX></LSX></LSX_Tree></LSX_Data>')


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
TILES = {"tile": (32, 32), "compression": "zlib"}
WDF, SPC = partial(write_wdf, axis=AXIS, rows=ROWS), partial(write_spc, axis=AXIS, rows=ROWS)
SIDE, FRAMES, SHORT = "limit is 1 to 100,000", "limit is 100,000", "damaged or incomplete"
UNPACKS, CELLS, MEMORY = "unpacks to", "empty cells; the limit is 10,000,000", "more memory than is free"
CASES = {
    "sides.tif": (partial(tiff, tags=sides(HUGE)), SIDE),
    "sides.btf": (partial(tiff, tags=sides(HUGE), bigtiff=True), SIDE),
    "raw.tif": (partial(tiff, tags=sides(LARGE_SIDE)), SHORT),
    "one-strip.tif": (partial(tiff, tags=sides(90_000), compression="zlib"), "limit is 1.5 GB"),
    "deflate.tif": (partial(tiff, tags=sides(LARGE_SIDE), compression="zlib"), SHORT),
    "lzw.tif": (partial(tiff, tags=sides(LARGE_SIDE), compression="lzw"), SHORT),
    "zstd.tif": (partial(tiff, tags=sides(LARGE_SIDE), compression="zstd"), SHORT),
    "jpeg.tif": (with_large_jpeg(partial(tiff, compression="jpeg")), SHORT),
    "strips.tif": (partial(tiff, tags=sides(99_999, RowsPerStrip=1), compression="zlib"), SHORT),
    "tiles.tif": (partial(tiff, tags=sides(99_999, TileWidth=1, TileLength=1), **TILES), SHORT),
    "one-tile.tif": (partial(tiff, tags={"TileWidth": HUGE, "TileLength": HUGE}, **TILES), "limit is 1.5 GB"),
    "repeated-tile.tif": (tiff_of_one_tile_repeated, SHORT),
    "samples.tif": (partial(tiff, tags={"SamplesPerPixel": HUGE}), FRAMES),
    "tag.tif": (tiff_with_a_long_tag, SHORT),
    "imagej.tif": (partial(tiff, description=f"ImageJ=1.53\nimages={HUGE}\nslices={HUGE}\n"), SHORT),
    "shaped.tif": (partial(tiff, description=f'{{"shape": [{HUGE}, 32, 32], "truncated": true}}'), FRAMES),
    "times.ome.tif": (ome('SizeT="1"', f'SizeT="{HUGE}"'), FRAMES),
    "sides.ome.tif": (ome('SizeX="32"', f'SizeX="{HUGE}"'), SIDE),
    "planes.ome.tif": (ome('PlaneCount="1"', f'PlaneCount="{HUGE}"'), FRAMES),
    "area.ome.tif": (ome('SizeX="32" SizeY="32"', 'SizeX="99999" SizeY="99999"'), SHORT),
    "entities.ome.tif": (ome("Image0", "&e10;", f'<!DOCTYPE OME [<!ENTITY e0 "ha">{LAUGHS}]>'), SHORT),
    "summary.tif": (patched(micro_manager, 36, "<I", HUGE), MEMORY),
    "index.tif": (patched(micro_manager, -24, "<I", HUGE), MEMORY),
    "grid": (far_grid, "limit is 10,000"),
    "fiji": (far_tiles, SIDE),
    "sides.png": (partial(png, side=HUGE), SIDE),
    "piece.png": (partial(png, side=90_000), "limit is 1.5 GB"),
    "grey.png": (partial(png, side=LARGE_SIDE), SHORT),
    "palette.png": (partial(png, side=LARGE_SIDE, mode="P"), SHORT),
    "chunk.png": (patched(partial(png, side=32), 33, ">I", HUGE), SHORT),
    "sides.bmp": (bmp(HUGE), SIDE),
    "raw.bmp": (bmp(90_000), SHORT),
    "bits.bmp": (bmp(LARGE_SIDE, "1"), SHORT),
    "runs.bmp": (bmp(LARGE_SIDE, compression=1), SHORT),
    "raw.dcm": (partial(dicom, Rows=65_535, Columns=65_535), SHORT),
    "signed.dcm": (partial(dicom, Rows=LARGE_SIDE, Columns=LARGE_SIDE, PixelRepresentation=1), SHORT),
    "runs.dcm": (partial(dicom, syntax=pydicom.uid.RLELossless, Rows=LARGE_SIDE, Columns=LARGE_SIDE), SHORT),
    "jpeg.dcm": (with_large_jpeg(partial(dicom, syntax=pydicom.uid.JPEGBaseline8Bit)), SHORT),
    "frames.dcm": (
        partial(dicom, pixels=np.dstack([PIXELS] * 3), syntax=pydicom.uid.RLELossless, NumberOfFrames=HUGE),
        SHORT,
    ),
    "element.dcm": (patched(dicom, 152, "<I", HUGE), MEMORY),
    "deflated.dcm": (deflated_dicom, UNPACKS),
    "planned.wdf": (patched(WDF, 64, "<Q", HUGE), "limits are"),
    "taken.wdf": (patched(WDF, 72, "<Q", 1_999_999), "cut short"),
    "points.spc": (patched(SPC, 4, "<I", 999_999), "cut short"),
    "spectra.spc": (patched(SPC, 24, "<I", HUGE), "limits are"),
    "own-axes.spc": (patched(partial(SPC, axes="own"), 24, "<I", 1_999_999), "cut short|limits are"),
    "2.spe": (
        patched(partial(write_spe, frames=ROWS[:, None], coefficients=(540, 1, 0)), 1446, "<I", 1_999_999),
        "cut short",
    ),
    "3.spe": (spe_3, "cut short"),
    "points.jdx": (jcamp(HUGE), "limit is 20,000,000"),
    "blocks.jdx": (jcamp(999_999, blocks=500), "limit is 20,000,000"),
    "map.xml": (labspec_xml, "limits are"),
    "rows.txt.gz": (gzipped(b"1\t2\n"), UNPACKS),
    "blank.txt.gz": (gzipped(b"\n"), UNPACKS),
    "one-line.txt.gz": (gzipped(b"1 "), UNPACKS),
    "ragged.csv": (written("patient,label,path" + "," * 50_000 + "\n" + "P1,x\n" * 50_000), CELLS),
    "far-cell.xlsx": (workbook(XFD1048576=1), CELLS),
    "nearer-cell.xlsx": (workbook(AW999999=1), CELLS),
    "last-row.xlsx": (workbook(A1048576=1), "limit of 1,000,000 rows"),
    "dimension.xlsx": (workbook(b'ref="A1:C1"', b'ref="A1:XFD1048576"'), "no rows below"),
    "merged.xlsx": (
        workbook(b"</sheetData>", b'</sheetData><mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>'),
        "no rows below",
    ),
    "bomb.xlsx": (zip_bomb(workbook_members(), TAB, b"<worksheet>", GIGABYTE), UNPACKS),
    "understated.xlsx": (zip_bomb(workbook_members(), TAB, b"<worksheet>", 100), "Bad CRC"),
    "bomb.unstained": (zip_bomb({}, "scorer.onnx", b"", GIGABYTE), UNPACKS),
    "understated.unstained": (zip_bomb({}, "scorer.onnx", b"", 100), "Bad CRC"),
    "bzip2.unstained": (partial(zipped, members={"a": b"a"}, method=zipfile.ZIP_BZIP2), "Deflate"),
    "array.unstained": (model_with_a_huge_array, SHORT),
}


def command(path, out):
    if path.suffix in (".csv", ".xlsx"):
        return ["train", str(path), "--modality", "raman", "--check"]
    if path.is_dir():
        return ["render", str(path), "--modality", "thg", "--out", str(out)]
    return ["inspect", str(path)]


def test_a_small_file_that_declares_something_huge_is_refused_by_name_and_with_the_reason(tmp_path):
    for name, (make, _) in CASES.items():
        make(tmp_path / name)
        assert (tmp_path / name).stat().st_size < 1.2e6
    commands = json.dumps([command(tmp_path / name, tmp_path / "out.png") for name in CASES])
    child = subprocess.run(
        [sys.executable, "-c", CAPPED], input=commands, capture_output=True, text=True, timeout=300
    )
    answers = [json.loads(line) for line in child.stdout.splitlines()]
    assert (list(CASES)[len(answers) :][:1], child.stderr, child.returncode) == ([], "", 0)
    wrong = {
        name: told
        for (name, (_, reason)), (status, told) in zip(CASES.items(), answers, strict=True)
        if status != 2 or name not in told or not re.search(reason, told)
    }
    assert wrong == {}
