"""JAX functions with their example inputs. Importing this needs jax."""

import jax
import jax.numpy as jnp
from jax import lax


def spec(*shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def transformer(layers, x):
    for index, w in enumerate(layers):
        with jax.named_scope(f"layer{index}"):
            with jax.named_scope("attention"):
                h = jax.nn.standardize(x)
                scores = jax.nn.softmax(jnp.einsum("bqd,bkd->bqk", h @ w["q"], h @ w["k"]) / 4)
                x += scores @ h
            with jax.named_scope("mlp"):
                x += jax.nn.gelu(x @ w["up"]) @ w["down"]
    return x


def transformer_inputs(layers):
    layer = {"q": spec(16, 16), "k": spec(16, 16), "up": spec(16, 32), "down": spec(32, 16)}
    return [layer] * layers, spec(2, 8, 16)


def convolutions(kernels, x):
    layout = "NHWC", "HWIO", "NHWC"
    with jax.named_scope("stem"):
        x = jax.nn.relu(lax.conv_general_dilated(x, kernels[0], (2, 2), "SAME", dimension_numbers=layout))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    with jax.named_scope("depthwise"):
        x = lax.conv_general_dilated(x, kernels[1], (1, 1), "VALID", None, (2, 1), layout, 8)
    with jax.named_scope("up"):
        return lax.conv_transpose(x, kernels[2], (2, 2), "SAME").mean()


def recurrence(w, xs):
    def cell(h, x):
        with jax.named_scope("cell"):
            h = jnp.tanh(h @ w + x)
        return h, h.sum()

    return lax.scan(cell, jnp.zeros(xs.shape[1:]), xs)


def branches(x, index):
    x = lax.cond(x.sum() > 0, jnp.sin, lambda x: x @ x, x)
    x = lax.switch(index, [jnp.exp, jnp.negative, jnp.transpose], x)
    return lax.while_loop(lambda x: x.max() < 100, lambda x: x * 2, x)


def indexing(x, at):
    values, places = lax.top_k(x, 2)
    x = x.at[at].add(jnp.sort(x)[at])
    padded = jnp.pad(jnp.concatenate([x, x[::-1]])[1::2], 1)
    noise = jax.random.normal(jax.random.key(at[0]), (3,))
    return values, places, padded.argmax(0), jnp.cumsum(x, 1), abs(jnp.fft.fft(x)), noise.astype(jnp.bfloat16)


_IMAGES = [spec(3, 3, 3, 8), spec(3, 3, 1, 8), spec(2, 2, 8, 4)], spec(2, 33, 32, 3)

PROGRAMS = {
    "transformer": (transformer, transformer_inputs(2)),
    "convolutions": (convolutions, _IMAGES),
    "convolutions_grad": (jax.grad(convolutions), _IMAGES),
    "recurrence": (recurrence, (spec(8, 8), spec(5, 2, 8))),
    "branches": (branches, (spec(4, 4), spec(dtype=jnp.int32))),
    "indexing": (indexing, (spec(4, 6), spec(3, dtype=jnp.int32))),
}


def dump(folder, function, inputs, **options):
    chosen = {"xla_dump_to": str(folder), "xla_dump_hlo_pass_re": ".*", **options}
    return jax.jit(function).lower(*inputs).compile(compiler_options=chosen)
