"""How the time to load and compile grows with a graph's size, for deep and for wide graphs."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROUNDS = 5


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    print("| Graph | Nodes | Load and compile | For each node |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        command = [
            options.bin / "tandem",
            "bench",
            path,
            "--device",
            options.device,
            "--runs",
            "1",
            "--json",
        ]
        for shape in ("deep", "wide"):
            for nodes in (5_000, 15_000, 50_000):
                onnx.save(graph_of(nodes, wide=shape == "wide"), path)
                runs = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
                ms = statistics.median(run["load_ms"] + run["compile_ms"] for run in runs)
                print(f"| {shape} | {nodes:,} | {ms:.0f} ms | {1e3 * ms / nodes:.1f} us |")


if __name__ == "__main__":
    main()
