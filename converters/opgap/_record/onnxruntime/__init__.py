"""Recording on ONNX Runtime."""
