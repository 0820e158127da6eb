"""JAX at its fastest: the whole step under one jit, with its state donated.

Usage: python jax_step.py WORKLOAD. It then takes requests, as turns.py describes.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from turns import Step, serve
from workloads import WORKLOADS, Workload

Tree = Any  # Arrays in nested tuples and lists.
Model = tuple[Tree, Callable[[Tree, jax.Array], jax.Array], jax.Array]  # Weights, function, input.

rng = np.random.default_rng(0)


def normal(*shape: int, std: float = 1.0) -> jax.Array:
    return jnp.asarray(rng.normal(0, std, shape), jnp.float32)


def dense_params(a: int, b: int) -> Tree:
    return normal(a, b, std=(3 * a) ** -0.5), jnp.zeros(b)


def conv_params(k: int, a: int, b: int) -> jax.Array:
    return normal(k, k, a, b, std=(3 * k * k * a) ** -0.5)


def norm_params(n: int) -> Tree:
    return jnp.ones(n), jnp.zeros(n)


def dense(p: Tree, x: jax.Array) -> jax.Array:
    return x @ p[0] + p[1]


def conv(w: jax.Array, x: jax.Array, stride: int = 1) -> jax.Array:
    pad = [(w.shape[0] // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(x, w, (stride,) * 2, pad, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def norm(p: Tree, x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    return (x - x.mean(axes, keepdims=True)) * jax.lax.rsqrt(x.var(axes, keepdims=True) + 1e-5) * p[0] + p[1]


def mlp(w: Workload) -> Model:
    def apply(p: Tree, x: jax.Array) -> jax.Array:
        for layer in p[:-1]:
            x = jax.nn.relu(dense(layer, x))
        return dense(p[-1], x)

    widths = w["widths"]
    return [dense_params(a, b) for a, b in pairwise(widths)], apply, normal(w["batch"], widths[0])


def cnn(w: Workload) -> Model:
    def apply(p: Tree, x: jax.Array) -> jax.Array:
        for kernel, bias in p[:2]:
            x = jax.nn.relu(conv(kernel, x) + bias)
            n, h, _, c = x.shape
            x = x.reshape(n, h // 2, 2, h // 2, 2, c).max((2, 4))
        return dense(p[3], jax.nn.relu(dense(p[2], x.reshape(len(x), -1))))

    p = [
        (conv_params(3, 1, 32), jnp.zeros(32)),
        (conv_params(3, 32, 64), jnp.zeros(64)),
        dense_params(3136, 128),
        dense_params(128, 10),
    ]
    return p, apply, normal(w["batch"], 28, 28, 1)


def resnet20(w: Workload) -> Model:
    """Running statistics are left out, in JAX's favour."""

    def unit_params(k: int, a: int, b: int) -> Tree:
        return conv_params(k, a, b), norm_params(b)

    def unit(p: Tree, x: jax.Array, stride: int = 1) -> jax.Array:
        return norm(p[1], conv(p[0], x, stride), (0, 1, 2))

    def apply(p: Tree, x: jax.Array) -> jax.Array:
        x = jax.nn.relu(unit(p[0], x))
        for first, second, skip in p[1]:
            body = unit(second, jax.nn.relu(unit(first, x, 2 if skip else 1)))
            x = jax.nn.relu(body + (unit(skip, x, 2) if skip else x))
        return dense(p[2], x.mean((1, 2)))

    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = [
        (unit_params(3, a, b), unit_params(3, b, b), unit_params(1, a, b) if a != b else None)
        for a, b in pairwise(widths)
    ]
    return (unit_params(3, 3, 16), blocks, dense_params(64, 10)), apply, normal(w["batch"], 32, 32, 3)


def tokens(w: Workload) -> jax.Array:
    return jnp.asarray(rng.integers(w["vocab"], size=(w["batch"], w["context"])))


def lstm(w: Workload) -> Model:
    n = w["hidden"]

    def apply(p: Tree, x: jax.Array) -> jax.Array:
        def cell(state: Tree, gates: jax.Array) -> Tree:
            i, f, g, o = jnp.split(gates + state[0] @ p[2], 4, -1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zero = jnp.zeros((len(x), n))
        return dense(p[3], jax.lax.scan(cell, (zero, zero), dense(p[1], p[0][x.T]))[1]).swapaxes(0, 1)

    p = (
        normal(w["vocab"], w["embed"]),
        dense_params(w["embed"], 4 * n),
        normal(n, 4 * n, std=(3 * n) ** -0.5),
        dense_params(n, w["vocab"]),
    )
    return p, apply, tokens(w)


def gpt(w: Workload) -> Model:
    c = w["width"]

    def apply(p: Tree, ids: jax.Array) -> jax.Array:
        x = p[0][ids] + p[1]
        for ln1, qkv, proj, ln2, up, down in p[2]:
            q, k, v = (
                z.reshape(*ids.shape, w["heads"], -1)
                for z in jnp.split(dense(qkv, norm(ln1, x, (-1,))), 3, -1)
            )
            x = x + dense(proj, jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))
            x = x + dense(down, jax.nn.gelu(dense(up, norm(ln2, x, (-1,)))))
        return norm(p[3], x, (-1,)) @ p[0].T

    blocks = [
        (
            norm_params(c),
            dense_params(c, 3 * c),
            dense_params(c, c),
            norm_params(c),
            dense_params(c, 4 * c),
            dense_params(4 * c, c),
        )
        for _ in range(w["layers"])
    ]
    p = (normal(w["vocab"], c, std=0.02), normal(w["context"], c, std=0.02), blocks, norm_params(c))
    return p, apply, tokens(w)


MODELS: dict[str, Callable[[Workload], Model]] = dict(mlp=mlp, cnn=cnn, resnet20=resnet20, lstm=lstm, gpt=gpt)


def jitted_step(loss_of: Callable[..., jax.Array], params: Tree, optimizer: Any, *batch: jax.Array) -> Step:
    """`loss_of` takes the weights, and then the batch."""

    @partial(jax.jit, donate_argnums=0)
    def update(state: Tree, *batch: jax.Array) -> Tree:
        params, moments = state
        loss, grads = jax.value_and_grad(loss_of)(params, *batch)
        updates, moments = optimizer.update(grads, moments, params)
        return (optax.apply_updates(params, updates), moments), loss

    state = (params, optimizer.init(params))

    def step() -> float:
        nonlocal state
        state, loss = update(state, *batch)
        return float(loss)

    return step


def main(name: str, *_modes_of_pytorch: str) -> None:
    w = WORKLOADS[name]
    params, apply, x = MODELS[w["kind"]](w)
    *label_shape, classes = jax.eval_shape(apply, params, x).shape
    y = jnp.asarray(rng.integers(classes, size=label_shape))
    optimizer = optax.adamw(1e-4, weight_decay=0.01)
    if w["kind"] == "resnet20":
        optimizer = optax.chain(optax.add_decayed_weights(5e-4), optax.sgd(0.01, 0.9))
    elif w["kind"] == "gpt":
        optimizer = optax.chain(optax.clip_by_global_norm(1.0), optimizer)

    def loss_of(p: Tree, x: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(apply(p, x), y).mean()

    step = jitted_step(loss_of, params, optimizer, x, y)
    serve(["jit"], lambda _: step)


if __name__ == "__main__":
    main(*sys.argv[1:])
