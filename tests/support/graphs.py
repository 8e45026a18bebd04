"""Small ONNX graphs, run through the Python package."""

import files
import numpy as np
import onnx
import tandem


def f32(values):
    return np.asarray(values, np.float32)


def i64(values):
    return np.asarray(values, np.int64)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def model_of(body, inputs, opset=23, outputs="y", weights=None):
    """The inputs have the types of some arrays, by name. The outputs have none."""
    model = files.parsed(f"g () => () {{ {body} }}", opset, **(weights or {}))
    for name, array in inputs.items():
        number = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, number, array.shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    return model


def plan_of(model, device, **options):
    loaded = tandem.Model.from_bytes(model.SerializeToString())
    return loaded.compile(device, allow_fallback=False, **options)


def run(device, body, opset=23, outputs="y", weights=None, **inputs):
    """The one output, or a list of several."""
    plan = plan_of(model_of(body, inputs, opset, outputs, weights), device)
    results = [tensor.numpy() for tensor in plan.run(inputs)]
    return results if len(results) > 1 else results[0]
