"""Writes the files that the fuzzers start from, into a folder for each target."""

import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import tandem
from onnx import helper, numpy_helper

NODE_TESTS = Path(os.environ["TANDEM_NODE_TESTS"], "node")


def traced_models():
    """Tandem's own domain, which has the image operators."""
    image = tandem.image
    for function in (
        lambda x: image.preprocess(x, 4, fit="letterbox"),
        lambda x: image.resize(x, (3, 9), "area"),
        lambda x: image.warp_affine(x, [[1, 0.5, 0], [0, 1, 2]], (5, 5)),
        lambda x: image.dilate(image.median_blur(image.gaussian_blur(x, 3), 3), 3),
        lambda x: image.filter2d(x, np.eye(3, dtype=np.float32)),
        lambda x: image.canny(x, 10, 20),
        lambda x: image.integral(image.equalize(image.convert_color(x, "rgb", "gray"))),
    ):
        model = tandem.Model.trace(function, [tandem.asarray(np.zeros((6, 8, 3), np.uint8))])
        yield bytes(model.__getstate__()[0])


def operator_models():
    """One for each of ONNX's test cases. Small inputs, such as shapes, become constants."""
    for folder in sorted(NODE_TESTS.iterdir()):
        model = onnx.load(folder / "model.onnx")
        for index, declared in enumerate(model.graph.input):
            if index > 0 and declared.type.HasField("tensor_type"):
                tensor = onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb")
                if tensor.ByteSize() < 200:
                    tensor.name = declared.name
                    model.graph.initializer.append(tensor)
        if model.ByteSize() < 3000:
            yield model.SerializeToString()


def external_model():
    weights = numpy_helper.from_array(np.ones(4, np.float32), "w")
    onnx.external_data_helper.set_external_data(weights, "w.data", 0, 16)
    weights.ClearField("raw_data")
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w")], [weights])
    return helper.make_model(graph).SerializeToString()


def arrays():
    for dtype, order, version in ("<f4", "C", 1), (">i2", "F", 2), ("?", "C", 3), ("<f8", "F", 1):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones((2, 3, 1), dtype, order), (version, 0))
        yield file.getvalue()


def safetensors():
    entries = {
        "a": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]},
        "b": {"dtype": "BOOL", "shape": [], "data_offsets": [8, 9]},
        "__metadata__": {"format": "pt"},
    }
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + bytes(9)


def tuning():
    hints = {"local": [8, 2, 1], "batch_size_modifier": 0}
    choice = {"mode": "rapid", "variant": "v", "launches": {"kernel 1x1x1": hints}}
    devices = {"device": {"add": choice}, "other": {}}
    return json.dumps({"format": "tandem-tuning", "version": 1, "devices": devices}).encode()


def cached_program():
    """The part after the file's own checksum: the FNV-1a of its key, and a binary."""
    digest = 0xCBF29CE484222325
    for byte in b"key":
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"{digest:016x}binary".encode()


def write_seeds(folder):
    seeds = {
        "onnx": [*traced_models(), *operator_models(), external_model()],
        "npy": arrays(),
        "safetensors": [safetensors()],
        "tuning": [tuning()],
        "cache": [cached_program()],
    }
    for target, files in seeds.items():
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for index, contents in enumerate(files):
            Path(folder, target, f"seed_{index}").write_bytes(contents)


if __name__ == "__main__":
    write_seeds(sys.argv[1])
