"""The MLIR tutorial's model."""

import jax
import jax.numpy as jnp


def dense(x, weight, bias):
    return x @ weight + bias


def perceptron(x, w1, b1, w2, b2):
    with jax.named_scope("hidden"):
        x = jnp.tanh(dense(x, w1, b1))
    with jax.named_scope("head"):
        x = dense(x, w2, b2)
    with jax.named_scope("normalize"):
        return x / jnp.sum(x, axis=-1, keepdims=True)
