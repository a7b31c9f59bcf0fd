"""pcrl export: a trained policy as an ONNX graph."""
