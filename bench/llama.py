"""A seeded Llama of 1B, in PyTorch and as ONNX files like onnxruntime-genai's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import onnx
import torch
from onnx import helper
from torch import Tensor
from torch.nn import functional

LAYERS, WIDTH, HEADS, KV_HEADS, HIDDEN, VOCABULARY = 16, 2048, 32, 8, 8192, 128256
HEAD_DIM = WIDTH // HEADS
POSITIONS = 8192
EPSILON = 1e-5
BLOCK = 32


def seeded_weights(device: str) -> dict[str, Tensor]:
    """In f16. Matrices are [outputs, inputs], and the head is the embedding table."""
    generator = torch.Generator(device).manual_seed(0)

    def drawn(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, device=device)

    weights = {"table": drawn(VOCABULARY, WIDTH) / 50, "norm": 1 + drawn(WIDTH) / 10}
    shapes = {"qkv": (WIDTH + 2 * KV_HEADS * HEAD_DIM, WIDTH), "out": (WIDTH, WIDTH)}
    shapes |= {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}
    for layer in range(LAYERS):
        weights |= {f"{name}{layer}": drawn(*shape) / 50 for name, shape in shapes.items()}
        weights |= {f"{name}{layer}": 1 + drawn(WIDTH) / 10 for name in ("first", "second")}
    rates = 500000.0 ** -(torch.arange(0, HEAD_DIM, 2, device=device) / HEAD_DIM)
    angles = torch.outer(torch.arange(POSITIONS, device=device), rates)
    weights |= {"cos": angles.cos(), "sin": angles.sin()}
    return {name: values.half() for name, values in weights.items()}


class Llama:
    """With a static KV cache. It gives the last token's logits."""

    def __init__(self, weights: dict[str, Tensor], capacity: int) -> None:
        self.weights = weights
        self.keys = torch.arange(capacity, device=weights["cos"].device)
        shape = (1, KV_HEADS, capacity, HEAD_DIM)
        self.caches = [[weights["cos"].new_zeros(shape) for _ in "kv"] for _ in range(LAYERS)]

    def __call__(self, ids: Tensor, positions: Tensor) -> Tensor:
        w = self.weights
        cos, sin = w["cos"][positions], w["sin"][positions]

        def norm(x: Tensor, name: str) -> Tensor:
            return functional.rms_norm(x, [WIDTH], w[name], EPSILON)

        def rotated(x: Tensor) -> Tensor:
            a, b = x.chunk(2, -1)
            return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

        x = w["table"][ids]
        for i, (keys, values) in enumerate(self.caches):
            heads = (norm(x, f"first{i}") @ w[f"qkv{i}"].T).unflatten(2, (-1, HEAD_DIM))
            q, k, v = heads.transpose(1, 2).split([HEADS, KV_HEADS, KV_HEADS], 1)
            q, k = rotated(q), rotated(k)
            keys.index_copy_(2, positions, k)
            values.index_copy_(2, positions, v)
            attend = functional.scaled_dot_product_attention
            if len(positions) > 1:
                y = attend(q, k, v, is_causal=True, enable_gqa=True)
            else:
                y = attend(q, keys, values, (self.keys <= positions)[None], enable_gqa=True)
            x = x + y.transpose(1, 2).flatten(2) @ w[f"out{i}"].T
            y = norm(x, f"second{i}")
            x = x + (functional.silu(y @ w[f"gate{i}"].T) * (y @ w[f"up{i}"].T)) @ w[f"down{i}"].T
        return norm(x[:, -1], "norm") @ w["table"].T


@dataclass(frozen=True)
class Form:
    name: str
    dtype: torch.dtype
    quantized: bool = False
    accuracy_level: int = 0


F16 = Form("f16", torch.float16)
Q4_F16 = Form("q4f16", torch.float16, True)  # The builder's 4 bits for a GPU,
Q4 = Form("q4", torch.float32, True, 4)  # and for a CPU.


class Writer:
    def __init__(self, weights: dict[str, Tensor], form: Form, data: BinaryIO) -> None:
        self.weights, self.form, self.data = weights, form, data
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}

    def constant(self, name: str, values: Tensor) -> str:
        if name not in self.constants:
            typed = values.to(self.form.dtype) if values.is_floating_point() else values
            array = typed.contiguous().cpu().numpy()
            number = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=number)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": Path(self.data.name).name, "offset": self.data.tell()}
            for key, value in (place | {"length": array.nbytes}).items():
                tensor.external_data.add(key=key, value=str(value))
            self.data.write(array.data)
            self.constants[name] = tensor
        return name

    def weight(self, name: str) -> str:
        return self.constant(name, self.weights[name])

    def node(self, kind: str, *inputs: str, outputs: list[str] | None = None, **more: Any) -> str:
        domain, _, name = kind.rpartition(".")
        outputs = outputs or [f"{name}_{len(self.nodes)}"]
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **more))
        return outputs[0]

    def blocks(self, name: str) -> tuple[str, str]:
        blocks = self.weights[name].float().unflatten(1, (-1, BLOCK))
        scales = blocks.gather(2, blocks.abs().argmax(2, keepdim=True)) / -8
        codes = (blocks / scales + 8).round().clamp(0, 15).to(torch.uint8)
        packed = codes[..., ::2] | codes[..., 1::2] << 4
        return self.constant(name, packed), self.constant(f"{name}_scales", scales[..., 0])

    def product(self, x: str, name: str) -> str:
        if not self.form.quantized:
            return self.node("MatMul", x, self.constant(name, self.weights[name].T))
        n, k = self.weights[name].shape
        sizes: dict[str, Any] = {"K": k, "N": n, "bits": 4, "block_size": BLOCK}
        sizes["accuracy_level"] = self.form.accuracy_level
        return self.node("com.microsoft.MatMulNBits", x, *self.blocks(name), **sizes)

    def embedding(self) -> str:
        if not self.form.quantized:
            return self.node("Gather", self.weight("table"), "input_ids")
        codes, scales = self.blocks("table")
        rows = self.node("Reshape", codes, self.node("Constant", value_ints=[VOCABULARY, -1]))
        kind = "com.microsoft.GatherBlockQuantized"
        return self.node(kind, rows, "input_ids", scales, block_size=BLOCK)

    def layers(self) -> None:
        one = self.node("Constant", value_ints=[1])
        lengths = self.node("ReduceSum", "attention_mask", one, keepdims=0)
        last = self.node("Cast", self.node("Sub", lengths, one), to=onnx.TensorProto.INT32)
        width = self.node("Shape", "attention_mask", start=1)
        total = self.node("Cast", width, to=onnx.TensorProto.INT32)

        def norm(x: str, name: str) -> str:
            return self.node("SimplifiedLayerNormalization", x, self.weight(name), epsilon=EPSILON)

        x = self.embedding()
        for i in range(LAYERS):
            y = self.node(
                "com.microsoft.GroupQueryAttention",
                *(self.product(norm(x, f"first{i}"), f"qkv{i}"), "", ""),
                *(f"past_key_values.{i}.key", f"past_key_values.{i}.value", last, total),
                *(self.weight("cos"), self.weight("sin")),
                outputs=[f"attention{i}", f"present.{i}.key", f"present.{i}.value"],
                num_heads=HEADS,
                kv_num_heads=KV_HEADS,
                do_rotary=1,
            )
            x = self.node("Add", x, self.product(y, f"out{i}"))
            y = norm(x, f"second{i}")
            gate, up = self.product(y, f"gate{i}"), self.product(y, f"up{i}")
            gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
            x = self.node("Add", x, self.product(gated, f"down{i}"))
        y = norm(x, "norm")
        if self.form.quantized:
            self.node("Identity", self.product(y, "table"), outputs=["logits"])
        else:
            self.node("MatMul", y, self.node("Transpose", "table"), outputs=["logits"])


def write(weights: dict[str, Tensor], form: Form, folder: Path) -> Path:
    path = folder / f"llama_{form.name}.onnx"
    with path.with_suffix(".data").open("wb") as data:
        writer = Writer(weights, form, data)
        writer.layers()
    real = onnx.TensorProto.FLOAT if form.dtype == torch.float32 else onnx.TensorProto.FLOAT16
    declare = helper.make_tensor_value_info
    inputs = [declare("input_ids", onnx.TensorProto.INT64, ["batch", "tokens"])]
    inputs += [declare("attention_mask", onnx.TensorProto.INT64, ["batch", "total"])]
    outputs = [declare("logits", real, ["batch", "tokens", VOCABULARY])]
    for name in (f"{i}.{part}" for i in range(LAYERS) for part in ("key", "value")):
        inputs += [declare(f"past_key_values.{name}", real, ["batch", KV_HEADS, "past", HEAD_DIM])]
        outputs += [declare(f"present.{name}", real, ["batch", KV_HEADS, "total", HEAD_DIM])]
    graph = helper.make_graph(writer.nodes, "llama", inputs, outputs, [*writer.constants.values()])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path
