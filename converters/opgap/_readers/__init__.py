"""One subpackage for each format. What a vendor's files mean is settled here, not in the analysis."""

from opgap._readers import kineto, msprof, onnxruntime, openvino, own

# The first that recognises a file reads it. Our own Chrome output quotes vendors' names, so it comes first.
READERS = (own.READER, onnxruntime.READER, kineto.READER, openvino.READER, msprof.READER)
