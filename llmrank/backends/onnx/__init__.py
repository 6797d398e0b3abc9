"""Export of encoders to int8 ONNX models, which ONNX Runtime runs on one text at a time."""
