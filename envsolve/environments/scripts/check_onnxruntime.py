"""ONNX Runtime, which only logs a warning when its CUDA provider does not load."""

import numpy
import onnxruntime

from . import sums
from .outcomes import Failure, compare

_PROVIDER = "CUDAExecutionProvider"


def matmul(gpu):
    # type: (int) -> str
    if hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(model(), providers=[_PROVIDER], provider_options=[{"device_id": str(gpu)}])
    if _PROVIDER not in session.get_providers():
        raise Failure("ONNX Runtime {} falls back to the CPU".format(onnxruntime.__version__), "cpu-build")
    session.disable_fallback()
    inputs = {"a": numpy.array(sums.LEFT, dtype="float32"), "b": numpy.array(sums.RIGHT, dtype="float32")}
    compare(session.run(None, inputs)[0].tolist(), sums.matmul())
    return "ONNX Runtime {}".format(onnxruntime.__version__)


def model():
    # type: () -> bytes
    """`c = MatMul(a, b)` as a ModelProto of IR version 4 and opset 9, since the `onnx` package is seldom there."""
    node = _field(1, b"a") + _field(1, b"b") + _field(2, b"c") + _field(4, b"MatMul")
    floats = _field(2, _field(1, _field(1, 1)))
    a, b, c = [_field(1, name) + floats for name in (b"a", b"b", b"c")]
    graph = _field(1, node) + _field(2, b"check") + _field(11, a) + _field(11, b) + _field(12, c)
    return _field(1, 4) + _field(7, graph) + _field(8, _field(2, 9))


def _field(number, value):
    # type: (int, int | bytes) -> bytes
    """A protobuf field whose tag, and value or length, each fit one byte."""
    if isinstance(value, int):
        return bytes(bytearray([number << 3, value]))
    return bytes(bytearray([number << 3 | 2, len(value)])) + value
