"""Where the execution provider for ONNX Runtime is."""

from mxflow._errors import UnsupportedError
from mxflow._programs import path_of


def provider_library() -> str:
    """The path for ONNX Runtime's `register_execution_provider_library`.

    Its device's `ep_name` is "MxflowExecutionProvider". Raises UnsupportedError if mxflow was built without it.
    """
    path = path_of("libmxflow_provider.so")
    if not path.is_file():
        raise UnsupportedError(
            "this build of mxflow has no execution provider, because it found no headers of ONNX Runtime 1.23 or later;"
            " build it again with the variable ONNXRUNTIME_INCLUDE_DIR set to their folder"
        )
    return str(path.absolute())
