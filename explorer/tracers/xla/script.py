"""Compiles a module for the CPU as JAX does, and has XLA dump it after each pass. Nothing is run."""

import re
from pathlib import Path
from typing import Any

import jax
from jax.extend import backend
from jaxlib._jax import mlir

from explorer.tracers import events

# jaxlib blames the version for any module that it cannot parse.
_NOISE = re.compile(
    r"^.*(?:Failed to parse using StableHLO|in bytecode version|Available dialects).*\n?", re.M
)


def trace(model: dict[str, Any], settings: dict[str, Any], dumps: str, flags: list[str] | None) -> None:
    replicas, partitions = model["replicas"], model["partitions"]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", replicas * partitions)
    chosen = {"xla_dump_to": dumps, "xla_dump_hlo_pass_re": ".*", **dict(map(_flag, flags or ()))}
    options = backend.get_compile_options(replicas, partitions, env_options_overrides=chosen)
    events.started("")
    try:
        # jaxlib's compiler takes only StableHLO.
        module = mlir.hlo_to_stablehlo(model["module"]) if model["is_hlo"] else model["module"]
        backend.get_backend().compile_and_load(module, jax.devices(), options)
    except RuntimeError as error:
        Path(dumps).mkdir(exist_ok=True)
        Path(dumps, model["diagnostic"]).write_text(_NOISE.sub("", str(error)), "utf-8")


def _flag(text: str) -> tuple[str, str | bool]:
    name, equals, value = text.lstrip("-").partition("=")
    return name, {"true": True, "false": False}.get(value.lower(), value) if equals else True
