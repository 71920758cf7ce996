"""One subpackage for each format. Only readers and recorders know a vendor."""

from opgap._readers import kineto, msprof, onnxruntime, openvino, own

# The first that recognises a file reads it. Our own Chrome output quotes vendors' names, so it comes first.
READERS = (own.READER, onnxruntime.READER, kineto.READER, openvino.READER, msprof.READER)
