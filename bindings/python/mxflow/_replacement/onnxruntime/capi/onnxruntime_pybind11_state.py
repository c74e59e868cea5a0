"""ONNX Runtime's exceptions, each as the class that mxflow raises in the same case."""

from mxflow import _errors

Fail = RuntimeException = EngineError = _errors.Error
InvalidArgument = _errors.InvalidError
InvalidProtobuf = InvalidGraph = NoModel = _errors.InvalidModelError
NoSuchFile = FileNotFoundError
NotImplemented = _errors.UnsupportedError
EPFail = _errors.DeviceError
ModelLoadCanceled = _errors.CancelledError
