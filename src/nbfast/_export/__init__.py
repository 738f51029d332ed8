"""A model as SQL, C or ONNX. `nbfast.export` is the public face of this."""
