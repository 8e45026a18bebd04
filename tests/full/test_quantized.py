"""Models from ONNX Runtime's quantiser stay as close to f32 in Tandem as they do there."""

import numpy as np
import pytest
import runner
import transformers
import zoo
from onnxruntime import quantization as q
from sklearn.datasets import load_sample_images

STATIC = {
    "qdq": {"quant_format": q.QuantFormat.QDQ, "per_channel": True},
    "qdq_asymmetric": {"activation_type": q.QuantType.QUInt8, "weight_type": q.QuantType.QUInt8},
    "qoperator": {
        "quant_format": q.QuantFormat.QOperator,
        "activation_type": q.QuantType.QUInt8,
        "weight_type": q.QuantType.QUInt8,
        "per_channel": True,
    },
}

SUBJECTS = ["The old ferry", "A tired nurse", "Nobody in the village", "Her second novel"]
ENDINGS = [
    "left before the storm.",
    "was mentioned twice in the morning news.",
    "costs more than it did last year, and takes longer.",
    "surprised the judges.",
]


def photographs(seed):
    random = np.random.default_rng(seed)
    crops = []
    for image in load_sample_images().images * 8:
        top, left = random.integers(0, 200), random.integers(0, 400)
        crops.append(image[top : top + 224, left : left + 224].transpose(2, 0, 1))
    return [((np.array(crops) / 255 - 0.45) / 0.225).astype(np.float32)]


def sentences(seed):
    if zoo.SEEDED:
        tokens = np.random.default_rng(seed).integers(1000, 20000, (16, 16))
        return [tokens, np.ones_like(tokens), np.zeros_like(tokens)]
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    opening = ["", "They say that "][seed]
    texts = [f"{opening}{subject} {ending}" for subject in SUBJECTS for ending in ENDINGS]
    encoded = tokenizer(texts, padding=True, return_tensors="np")
    return [encoded[key] for key in ("input_ids", "attention_mask", "token_type_ids")]


class Calibration(q.CalibrationDataReader):
    def __init__(self, model, inputs):
        names = [value.name for value in runner.session(model).get_inputs()]
        self.feeds = [dict(zip(names, inputs, strict=True))]

    def get_next(self):
        return self.feeds.pop() if self.feeds else None


def quantized(name, model, form, inputs):
    path = zoo.MODELS / f"int8_{name}_{form}.onnx"
    if path.exists():
        return path
    if form == "dynamic":
        weights = q.QuantType.QUInt8 if name == "resnet50" else q.QuantType.QInt8
        q.quantize_dynamic(model, path, weight_type=weights)
    else:
        # A mask's lowest value has no 8-bit form, so only the transformer's products are quantised.
        only = ["MatMul"] if name == "minilm" else None
        q.quantize_static(
            model, path, Calibration(model, inputs), op_types_to_quantize=only, **STATIC[form]
        )
    return path


@pytest.mark.parametrize("device", runner.DEVICES)
@pytest.mark.parametrize("form", [*STATIC, "dynamic"])
@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_is_as_close_to_f32_as_onnx_runtime(name, form, device, record_property):
    data = photographs if name == "resnet50" else sentences
    original = zoo.export(name, "torchscript")
    model = quantized(name, original, form, data(0))
    inputs = data(1)

    (exact,) = runner.peer(runner.session(original), inputs)
    (theirs,) = runner.peer(runner.session(model), inputs)
    ((ours,),) = runner.tandem(model, [inputs], device)
    ours_off, theirs_off = (
        np.linalg.norm(y - exact) / np.linalg.norm(exact) for y in (ours, theirs)
    )
    record_property("errors", f"{ours_off:.4f} against {theirs_off:.4f}")
    assert theirs_off < 0.5, "the comparison means nothing if the quantised model is broken"
    assert ours_off < 1.2 * theirs_off
