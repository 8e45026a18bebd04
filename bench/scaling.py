"""How time and memory grow with a graph's size, a batch's and an image's."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROUNDS = 7


def graph_of(nodes: int, *, wide: bool) -> onnx.ModelProto:
    """Blocks of four nodes with weights of their own, in a chain or all alive at once."""
    random = np.random.default_rng(0)
    body, weights, last = [], [], "x"
    blocks = range(nodes // 4)
    for i in blocks:
        values = random.standard_normal((16, 16), np.float32) / 4
        weights.append(numpy_helper.from_array(values, f"w{i}"))
        body += [
            helper.make_node("MatMul", [last, f"w{i}"], [f"p{i}"]),
            helper.make_node("Add", [f"p{i}", last], [f"s{i}"]),
            helper.make_node("Softmax", [f"s{i}"], [f"m{i}"]),
            helper.make_node("Tanh", [f"m{i}"], [f"t{i}"]),
        ]
        last = last if wide else f"t{i}"
    body.append(helper.make_node("Sum", [f"t{i}" for i in blocks] if wide else [last], ["y"]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4, 16]) for name in "xy")
    graph = helper.make_graph(body, "blocks", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def convolutions() -> onnx.ModelProto:
    """Six layers of 3 x 3 filters, for any batch of images of any size."""
    random = np.random.default_rng(0)
    body, weights = [], []
    for i in range(6):
        values = random.standard_normal((64, 64 if i else 3, 3, 3), np.float32) / 17
        weights.append(numpy_helper.from_array(values, f"w{i}"))
        body += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"c{i}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{i}"], [f"x{i + 1}"]),
        ]
    x = helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])
    graph = helper.make_graph(
        body,
        "layers",
        [x],
        [helper.make_tensor_value_info("x6", onnx.TensorProto.FLOAT, None)],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def measured(command: list[Any], keys: list[str]) -> tuple[float, float]:
    """The milliseconds under some keys of `tandem bench`, and its peak megabytes."""
    done = subprocess.run(["time", "-f", "%M", *command, "--json"], capture_output=True, check=True)
    report = json.loads(done.stdout)
    return sum(report[key] for key in keys), int(done.stderr) * 1024 / 1e6


def row(work: str, usual: list[Any], tenfold: list[Any], keys: list[str]) -> str:
    rounds = np.array([(measured(usual, keys), measured(tenfold, keys)) for _ in range(ROUNDS)])
    ms, megabytes = np.median(rounds[:, 1], 0)
    slower, larger = np.median(rounds[:, 1] / rounds[:, 0], 0)
    return f"| {work} | {ms:.0f} ms | {slower:.1f}x | {megabytes:.0f} MB | {larger:.1f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    print("| Ten times the | Time | Growth | Peak memory | Growth |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:

        def command(model: onnx.ModelProto, *flags: str) -> list[Any]:
            path = Path(folder, f"{len(model.graph.node)}.onnx")
            onnx.save(model, path)
            return [options.bin / "tandem", "bench", path, "--device", options.device, *flags]

        for work, wide in ("nodes, in a chain", False), ("nodes, side by side", True):
            for nodes in 500, 5000:
                small, large = (
                    command(graph_of(n, wide=wide), "--runs", "1") for n in (nodes, 10 * nodes)
                )
                print(row(f"{nodes:,} {work}", small, large, ["load_ms", "compile_ms"]), flush=True)
        for work, shape in ("images", "10x3x224x224"), ("pixels", "1x3x708x708"):
            small, large = (
                command(convolutions(), "--runs", "3", "--shape", s) for s in ("1x3x224x224", shape)
            )
            print(row(work, small, large, ["median_ms"]), flush=True)


if __name__ == "__main__":
    main()
