"""ISA-L compresses several times faster than zlib, but has no build for Windows on Arm."""

import gzip
import zlib
from collections.abc import Callable
from typing import Any

compress: Callable[[memoryview, int], bytes]
GzipFile: Any
try:
    from isal import igzip, isal_zlib

    compress, GzipFile = isal_zlib.compress, igzip.IGzipFile
except ImportError:
    compress, GzipFile = zlib.compress, gzip.GzipFile
