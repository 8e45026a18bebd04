"""ONNX's backend interface. It needs the `onnx` package.

A device is "CPU", or any name that Tandem takes, such as "opencl".
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tandem

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, plan: tandem.Plan) -> None:
        self.plan = plan
        self._outputs = base.namedtupledict("Outputs", [value.name for value in plan.model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """NumPy arrays for the outputs, by place and by name."""
        if isinstance(inputs, list | tuple):
            names = [v.name for v in (*self.plan.model.inputs, *self.plan.model.optional_inputs)]
            results = self.plan.run(dict(zip(names[: len(inputs)], inputs, strict=True)))
        else:
            results = self.plan.run(dict(inputs) if isinstance(inputs, Mapping) else inputs)
        outputs: tuple[Any, ...] = self._outputs(*map(_to_numpy, results))
        return outputs


class Backend(base.Backend):
    @classmethod
    def prepare(
        cls, model: Any, device: str = "CPU", precision: str = "f32", **kwargs: Any
    ) -> BackendRep:
        """Compiles a ModelProto, its bytes or its file."""
        if isinstance(model, str | os.PathLike):
            loaded = tandem.Model.load(model)
        else:
            data = model if isinstance(model, bytes) else model.SerializeToString()
            loaded = tandem.Model.from_bytes(data)
        return BackendRep(loaded.compile(device, precision))

    @classmethod
    def run_node(
        cls,
        node: Any,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(array) for name, array in given.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = kwargs.pop("opset_version", min(onnx.defs.onnx_opset_version(), _NEWEST_OPSET))
        graph = helper.make_graph([node], "node", declared, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            tandem.Device(device)
        except (tandem.InvalidArgumentError, tandem.DeviceError):
            return False
        return True


_NEWEST_OPSET = 29


def _to_numpy(tensor: tandem.Tensor | list[tandem.Tensor] | None) -> Any:
    if tensor is None:
        return None
    if isinstance(tensor, list):
        return list(map(_to_numpy, tensor))
    if tensor.dtype == "bf16":
        return tensor.numpy().astype(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    return tensor.numpy()


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
