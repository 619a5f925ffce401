"""Runs in the worker: GraphDefs on TensorFlow."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from explorer.runtime.remote.wire import bits_dtype

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
socket.has_ipv6 = False  # TensorFlow imports urllib3, which would open a socket to find out.
import tensorflow as tf  # noqa: E402


def version() -> str:
    return f"TensorFlow {tf.__version__}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if settings["precision"] != "f32":
        raise ValueError(f"TensorFlow computes in the model's own types, not in {settings['precision']!r}")
    device = settings["device"].upper()
    if device != "CPU" and not tf.config.list_physical_devices(device):
        raise ValueError(f"{version()} has no device {device!r}")
    for library in settings["extensions"]:
        tf.load_op_library(library)
    config = tf.compat.v1.ConfigProto(
        allow_soft_placement=True, device_count={"GPU": 0} if device == "CPU" else {}
    )
    rewrites = config.graph_options.rewrite_options
    rewrites.cpu_layout_conversion, rewrites.min_graph_nodes = rewrites.NCHW_TO_NHWC, -1
    if not settings["optimize"]:
        rewrites.optimizers.append("layout")  # The one left on: few CPU kernels take NCHW.
        rewrites.disable_meta_optimizer = not model["channels_first"]
        config.graph_options.optimizer_options.opt_level = -1
    with tf.Graph().as_default() as graph, graph.device(None if device == "CPU" else f"/device:{device}:0"):
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(model["path"]).read_bytes()), name="")
    inputs, outputs = (
        [graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in model[side]]
        for side in ("inputs", "outputs")
    )
    session = tf.compat.v1.Session(graph=graph, config=config)
    if all(each.device_type != device for each in session.list_devices()):
        raise ValueError(f"{version()} could not start its {device}, and would run on the CPU")

    def run(arrays: list[Any]) -> list[Any]:
        feed = {
            port: array.view(port.dtype.as_numpy_dtype) if array.dtype.names else array
            for port, array in zip(inputs, arrays, strict=True)
        }
        try:
            return [_plain(result) for result in session.run(outputs, feed)]
        except tf.errors.OpError as error:
            raise RuntimeError(" ".join(_cause(error).split())) from error

    return run


def _cause(error: Any) -> str:
    """TensorFlow wraps the kernel's message in the stack that built the node, which is this script's."""
    return str(getattr(error.__context__, "message", error.message))


def _plain(result: Any) -> Any:
    """As the kernel takes it: strings decoded, and types that numpy lacks as their bits."""
    array = np.array(result, object) if isinstance(result, bytes) else np.asarray(result)
    if array.dtype.hasobject:
        return np.asarray(np.frompyfunc(_text, 1, 1)(array), object)
    is_plain = array.dtype.type.__module__ == "numpy"
    return array if is_plain else array.view(bits_dtype(array.dtype.name, array.itemsize))


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
