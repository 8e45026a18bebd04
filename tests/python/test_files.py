"""Ordinary files just work in the `tandem` command, and the wrong ones are named."""

import io
import os
import struct
import subprocess
import zipfile
import zlib

import files
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps

CAT = Image.open(files.ROOT / "examples/data/cat.jpg").resize((23, 17))


def command(*arguments):
    return subprocess.run(
        [files.PROGRAMS / "tandem", *arguments, "--device", "cpu"], capture_output=True, text=True
    )


@pytest.fixture
def echo(tmp_path):
    """Runs a model that gives its input back. It gives the array, or None, and the messages."""

    def run(file, declared):
        onnx.save(
            files.parsed(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"),
            tmp_path / "echo.onnx",
        )
        done = command("run", tmp_path / "echo.onnx", "-i", file, "-o", tmp_path)
        assert done.returncode in (0, 2)
        return None if done.returncode else np.load(tmp_path / "output_0.npy"), done.stderr

    return run


COUNTING = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("array", "declared", "note"),
    [
        (np.asfortranarray(COUNTING, ">f4"), "float[2, 3]", ""),
        (np.array(2.5, "f4"), "float", ""),
        (np.array([0.1, np.inf, np.nan]), "float[3]", "from f64 to f32"),
        (COUNTING.astype("i4") - 3, "int64[2, 3]", "from i32 to i64"),
        (COUNTING, "uint8[2, 3]", "from i64 to u8"),
    ],
)
def test_npy_files(echo, tmp_path, array, declared, note, version):
    with open(tmp_path / "x.NPY", "wb") as file:
        np.lib.format.write_array(file, array, (version, 0))
    result, messages = echo(tmp_path / "x.NPY", declared)
    assert_array_equal(result, array.astype(result.dtype), strict=True)
    assert note in messages if note else messages == ""


@pytest.mark.parametrize(
    ("array", "declared", "message"),
    [
        (np.array([1, 1e39]), "float[2]", "element 1 does not fit f32"),
        (np.array([0, 1 << 31]), "int32[2]", "element 1 does not fit i32"),
        (np.array([-1], "i4"), "uint64[1]", "element 0 does not fit u64"),
        (np.array([1.0]), "int64[1]", "must be i64[1], not f64[1]"),
    ],
)
def test_values_that_do_not_fit_are_refused(echo, tmp_path, array, declared, message):
    np.save(tmp_path / "x.npy", array)
    result, messages = echo(tmp_path / "x.npy", declared)
    assert result is None
    assert message in messages


def pillows(path):
    return np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))[None]


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "PNG", {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]),
        ("P", "PNG", {"bits": 4, "transparency": 3}),
        ("L", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
    ],
)
def test_images_whatever_their_names(echo, tmp_path, mode, kind, options):
    picture, path = CAT.convert(mode), tmp_path / "été 1.TXT"
    if mode.endswith("A"):
        picture.putalpha(40)
    if mode == "CMYK":
        picture = Image.merge(mode, [*picture.split()[:3], CAT.convert("L")])
    picture.save(path, kind, **options)
    assert_allclose(echo(path, "uint8[1, h, w, 3]")[0], pillows(path), atol=kind == "JPEG")


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_rotation(echo, tmp_path, kind, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    CAT.save(tmp_path / "x", kind, exif=exif)
    assert_allclose(echo(tmp_path / "x", "uint8[1, h, w, 3]")[0], pillows(tmp_path / "x"), atol=1)


def png(width, height, depth, rows, interlaced=0):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [
        (b"IHDR", header),
        (b"gAMA", struct.pack(">I", 100_000)),
        (b"IDAT", data),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)


def test_an_interlaced_png_of_16_bits_keeps_its_stored_values(echo, tmp_path):
    deep = (np.asarray(CAT, np.uint16) * 257).astype(">u2")
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in passes for row in deep[y::down, x::across]]
    (tmp_path / "x.png").write_bytes(png(*CAT.size, 16, rows, interlaced=1))
    assert_array_equal(echo(tmp_path / "x.png", "uint8[1, h, w, 3]")[0][0], CAT)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_png_of_16_bits_keeps_them_all_for_floats(echo, tmp_path, channels):
    depths = np.arange(12, dtype=np.uint16).reshape(3, 4) * 37
    Image.fromarray(depths).save(tmp_path / "x.png")
    result, _ = echo(tmp_path / "x.png", f"float[1, {channels}, h, w]")
    assert_allclose(result[0, -1], depths / 65535, rtol=1e-6)


def test_an_image_past_the_limit_is_refused_before_it_is_read(echo, tmp_path):
    (tmp_path / "x.png").write_bytes(png(20_000, 20_000, 8, []))
    assert "20000 x 20000 is more than" in echo(tmp_path / "x.png", "uint8[1, h, w, 3]")[1]


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "a Git LFS pointer",
        ),
        (b"\n\n<!DOCTYPE html>\n<html lang='en'>", "an HTML page"),
        (zipped(), "a PyTorch checkpoint"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "a PyTorch checkpoint"),
        (struct.pack("<Q", 19) + b'{"__metadata__":{}}', "a safetensors file, not an ONNX model"),
        (files.DIGITS.read_bytes()[:5000], "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_model_is_named(tmp_path, contents, message):
    (tmp_path / "model.onnx").write_bytes(contents)
    done = command("info", tmp_path / "model.onnx")
    assert done.returncode == 2
    assert message in done.stderr


def test_a_model_in_a_cache_of_links_with_weights_past_4_gb(tmp_path):
    offset = (1 << 32) + 3
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location="EXTERNAL")
    for key, value in {"location": "model.onnx_data", "offset": offset, "length": 8}.items():
        weights.external_data.add(key=key, value=str(value))
    model = files.parsed("g (float[2] x) => (float[2] y) { s = Add(x, w) y = Mul(s, typed) }")
    model.graph.initializer.extend(
        [weights, helper.make_tensor("typed", TensorProto.FLOAT, [1], [10])]
    )

    blobs, snapshot = tmp_path / "modèle a/blobs", tmp_path / "modèle a/snapshots/main/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    (blobs / "1f").write_bytes(model.SerializeToString())
    with open(blobs / "2e", "wb") as file:
        file.seek(offset)
        file.write(np.float32([1, 2]).tobytes())
    os.symlink("../../../blobs/1f", snapshot / "model.onnx")
    os.symlink("../../../blobs/2e", snapshot / "model.onnx_data")

    onnx.save_tensor(numpy_helper.from_array(np.float32([3, 4])), tmp_path / "x.pb")
    assert (
        command("run", snapshot / "model.onnx", "-i", tmp_path / "x.pb", "-o", tmp_path).stderr
        == ""
    )
    assert np.load(tmp_path / "output_0.npy").tolist() == [40, 60]


@pytest.mark.parametrize("name", ["BMP", "GIF", "TIFF", "WebP"])
def test_other_images_are_named(tmp_path, name):
    CAT.save(tmp_path / "cat", name)
    done = command("run", files.DIGITS, "-i", tmp_path / "cat", "--resize", "8")
    assert done.returncode == 2
    assert f"it is a {name} image" in done.stderr


def test_an_ort_file_is_named(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "digits.ort")
    onnxruntime.InferenceSession(files.DIGITS, options)
    assert "it is an ONNX Runtime .ort file" in command("info", tmp_path / "digits.ort").stderr


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_labels_with_any_line_ends(tmp_path, end):
    (tmp_path / "labels").write_bytes("".join(f"digit {i}{end}" for i in range(10)).encode())
    two = files.ROOT / "examples/data/digit_two.png"
    done = command("run", files.DIGITS, "-i", two, "--top", "1", "--labels", tmp_path / "labels")
    assert "digit 2" in done.stdout


def test_a_saved_mask_from_pillow(echo, tmp_path):
    np.save(tmp_path / "mask.npy", np.array(CAT.convert("1")))
    result, _ = echo(tmp_path / "mask.npy", "bool[17, 23]")
    assert_array_equal(result.view(np.uint8), np.array(CAT.convert("1").convert("L")) // 255)


def test_a_relative_xdg_cache_folder_is_ignored(opencl, tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": "relative", "HOME": str(tmp_path / "home")}
    environment.pop("TANDEM_CACHE_DIR", None)
    onnx.save(files.parsed("g (float[4] x) => (float[4] y) { y = Relu(x) }"), tmp_path / "m.onnx")
    arguments = [files.PROGRAMS / "tandem", "info", "m.onnx", "--device", opencl]
    subprocess.run(arguments, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "home/.cache/tandem").is_dir()
    assert not (tmp_path / "relative/tandem").exists()


def test_a_report_that_cannot_be_written_whole_leaves_the_old_one(tmp_path):
    report = tmp_path / "report.html"
    report.write_text("old")
    script = 'trap "" XFSZ; ulimit -f 1; exec "$0" check "$1" --device cpu --html "$2"'
    done = subprocess.run(
        ["sh", "-c", script, files.PROGRAMS / "tandem", files.DIGITS, report],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, report.read_text(), os.listdir(tmp_path)) == (2, "old", [report.name])
    assert "cannot write" in done.stderr
