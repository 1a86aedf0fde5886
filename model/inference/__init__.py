"""Forecast with a trained model: over windows, along a recording, live, and as ONNX."""
