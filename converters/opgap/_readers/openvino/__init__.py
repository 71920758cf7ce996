"""OpenVINO: benchmark_app's files, dumps of `profiling_info`, and the NPU's trace."""

from opgap._readers.openvino.assemble import read
from opgap._readers.openvino.layout import assume, detect, group, home
from opgap._readers.reader import Reader

READER = Reader("openvino", detect, read, assume, group, home)
