"""Each error is a `tandem.Error`, and also the exception that Python has for its cause."""


class Error(Exception):
    """The message names the rule, and the values that broke it."""


class InvalidArgumentError(Error, ValueError):
    """A shape, type, attribute or name breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but Tandem or the device cannot do it."""


class FileError(Error, OSError):
    """A file is damaged or of the wrong kind, or cannot be written."""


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
