"""Each error is a `tandem.Error`, and also the exception that Python has for its cause."""

import os


class Error(Exception):
    """The message names the rule, and the values that broke it."""


class InvalidArgumentError(Error, ValueError):
    """A shape, type, attribute or name breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but Tandem or the device cannot do it."""


class FileError(Error, OSError):
    """A file is damaged or of the wrong kind, or cannot be written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file to be read is not there."""


class DeviceError(Error, RuntimeError):
    """The driver reported an error."""


class DeviceUnavailableError(DeviceError):
    """The device that was asked for is not there."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class CheckFailedError(Error, AssertionError):
    """A result differs from the CPU's."""


class CancelledError(Error, TimeoutError):
    """A run went past its timeout."""


def require_file(path: os.PathLike[str]) -> None:
    try:
        os.stat(path)
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(error.errno, error.strerror, os.fspath(path)) from None


# In the order of tandem::ErrorCode.
BY_CODE = (
    InvalidArgumentError,
    UnsupportedError,
    FileError,
    DeviceUnavailableError,
    DeviceError,
    OutOfMemoryError,
    CheckFailedError,
    CancelledError,
)
