"""What Optimum needs of ONNX Runtime's tools to run a model, where those are not installed."""
