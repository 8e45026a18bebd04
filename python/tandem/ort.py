"""Tandem as an execution provider of ONNX Runtime. It needs `onnxruntime` 1.24 or later.

session = onnxruntime.InferenceSession("model.onnx", providers=[tandem.ort.register()])
"""

import threading
from pathlib import Path

import tandem

__all__ = ["NAME", "library_path", "register"]

NAME = "TandemExecutionProvider"

_registering = threading.Lock()


def library_path() -> Path:
    """The plugin, which ONNX Runtime can also load in another language."""
    path = Path(tandem.__file__).parent / "lib/libtandem_ort.so"
    if not path.exists():
        raise tandem.UnsupportedError("this Tandem was built without ONNX Runtime's headers")
    return path


def register() -> str:
    """Loads the plugin, unless that has been done, and gives the provider's name."""
    import onnxruntime

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        raise tandem.UnsupportedError(f"it needs onnxruntime 1.24, not {onnxruntime.__version__}")
    with _registering:
        if all(device.ep_name != NAME for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(NAME, str(library_path()))
    return NAME
