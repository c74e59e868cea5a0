"""The packages that `onnxruntime` gets where ONNX Runtime is not installed."""
