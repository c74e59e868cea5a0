"""What mxflow raises. The extension modules look these up by name."""


class Error(RuntimeError):
    """The base of all the others, and by itself a bug in mxflow."""


class InvalidError(Error, ValueError):
    """The model, file or argument is wrong."""


class UnsupportedError(Error):
    """It is valid, but mxflow does not implement it."""


class ResourceError(Error):
    """Memory, threads or the like ran out."""


class DeviceError(Error):
    """A device is missing or failed."""


class CancelledError(Error):
    """The caller stopped the run."""


class CompileError(Error):
    """The compiler refused a model or an option. It is also one of the classes above, which tells why."""


class InvalidModelError(CompileError, InvalidError):
    pass


class UnsupportedModelError(CompileError, UnsupportedError):
    pass


class CompilerResourceError(CompileError, ResourceError):
    pass


def compile_error(kind: int) -> type[Error]:
    """By the number of the C++ ErrorKind, as below."""
    return {0: InvalidModelError, 1: UnsupportedModelError, 2: CompilerResourceError}.get(kind, Error)


RUN_ERRORS: dict[int, type[Error]] = {0: InvalidError, 1: UnsupportedError, 2: ResourceError, 3: DeviceError}
