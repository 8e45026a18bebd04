"""Neural-network inference on OpenCL devices and CPUs, from one API.

plan = tandem.Model.load("model.onnx").compile("auto")
outputs = plan.run(array)
assert tandem.check(plan, array).passed
"""

import importlib as _importlib
import typing as _typing

# The extension's helpers are imported now: a child forked during a later import would hang in it.
from tandem import _arrays, _core, _display, _indexing, _tokens  # noqa: F401
from tandem import image as image
from tandem._check import CheckReport as CheckReport
from tandem._check import CheckStep as CheckStep
from tandem._check import check as check
from tandem._check import check_decoder as check_decoder
from tandem._core import *  # noqa: F403
from tandem._dtype import DType as DType
from tandem._errors import CancelledError as CancelledError
from tandem._errors import CheckFailedError as CheckFailedError
from tandem._errors import DeviceError as DeviceError
from tandem._errors import DeviceUnavailableError as DeviceUnavailableError
from tandem._errors import Error as Error
from tandem._errors import FileError as FileError
from tandem._errors import InvalidArgumentError as InvalidArgumentError
from tandem._errors import MissingFileError as MissingFileError
from tandem._errors import OutOfMemoryError as OutOfMemoryError
from tandem._errors import UnsupportedError as UnsupportedError
from tandem._outputs import NamedOutputs as NamedOutputs

__version__ = _core._version

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """These load on first use, since two need other packages."""
        if name not in ("onnx_backend", "ort", "testing"):
            raise AttributeError(f"module 'tandem' has no attribute {name!r}")
        return _importlib.import_module(f"tandem.{name}")
