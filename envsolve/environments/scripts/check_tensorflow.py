"""TensorFlow 1 and 2, through sessions, which refuse to move a pinned operation to the CPU."""

import numpy
import tensorflow

from . import sums
from .outcomes import Failure, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

tf = getattr(tensorflow.compat, "v1", tensorflow)


def elementwise(gpu):
    # type: (int) -> str
    compare(_run(gpu, lambda x: x * 2 + 1, sums.VECTOR), sums.elementwise())
    return "TensorFlow {}".format(tensorflow.__version__)


def matmul(gpu):
    # type: (int) -> None
    compare(_run(gpu, tf.matmul, sums.LEFT, sums.RIGHT), sums.matmul())


def convolution(gpu):
    # type: (int) -> None
    image, weights = numpy.reshape(sums.LEFT, (1, sums.SIZE, sums.SIZE, 1)), numpy.reshape(sums.FILTER, (3, 3, 1, 1))
    compare(_run(gpu, lambda x, w: tf.nn.conv2d(x, w, [1, 1, 1, 1], "VALID"), image, weights), sums.convolution())


def _run(gpu, function, *inputs):
    # type: (int, Any, *Any) -> Any
    """The inputs are fed, since constants would be folded on the CPU."""
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(allow_soft_placement=False)) as session:
        if not any(device.device_type == "GPU" for device in session.list_devices()):
            raise Failure("TensorFlow {} falls back to the CPU".format(tensorflow.__version__), "cpu-build")
        with tf.device("/gpu:{}".format(gpu)):
            feeds = [(tf.placeholder(tf.float32, numpy.shape(values)), values) for values in inputs]
            result = function(*[placeholder for placeholder, _ in feeds])
        return session.run(result, dict(feeds)).tolist()
