"""The physics-informed network of bench/gradients.cpp in JAX, with each way to take its derivatives.

Usage: python jax_burgers.py. It then takes requests, as turns.py describes.
"""

import functools
from collections.abc import Callable
from itertools import pairwise

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax_step import Tree, dense, dense_params, jitted_step, rng
from turns import Step, serve
from workloads import BURGERS

Derivatives = tuple[Array, Array, Array, Array]  # u, u_t, u_x and u_xx.


def network(p: Tree, x: Array, t: Array) -> Array:
    hidden = jnp.concatenate([x, t], 1)
    for layer in p[:-1]:
        hidden = jnp.tanh(dense(layer, hidden))
    return t * (1 - x * x) * dense(p[-1], hidden) - jnp.sin(jnp.pi * x)


def by_forward_mode(p: Tree, x: Array, t: Array) -> Derivatives:
    ones = jnp.ones_like(x)
    (u, u_x), (_, u_xx) = jax.jvp(lambda x: jax.jvp(lambda x: network(p, x, t), (x,), (ones,)), (x,), (ones,))
    return u, jax.jvp(lambda t: network(p, x, t), (t,), (ones,))[1], u_x, u_xx


def slopes(p: Tree, x: Array, t: Array) -> tuple[Array, Array]:
    return jax.grad(lambda x, t: network(p, x, t).sum(), (0, 1))(x, t)


def by_backprop(p: Tree, x: Array, t: Array) -> Derivatives:
    u_x, u_t = slopes(p, x, t)
    return network(p, x, t), u_t, u_x, jax.grad(lambda x: slopes(p, x, t)[0].sum())(x)


def by_both(p: Tree, x: Array, t: Array) -> Derivatives:
    (u_x, u_t), (u_xx, _) = jax.jvp(lambda x: slopes(p, x, t), (x,), (jnp.ones_like(x),))
    return network(p, x, t), u_t, u_x, u_xx


WAYS: dict[str, Callable[[Tree, Array, Array], Derivatives]] = {
    "forward": by_forward_mode,
    "reverse": by_backprop,
    "forward+reverse": by_both,
}


@functools.cache
def step_by(way: str) -> Step:
    params = [dense_params(a, b) for a, b in pairwise(BURGERS["widths"])]
    x, t = (jnp.asarray(rng.uniform(low, 1, (BURGERS["points"], 1)), jnp.float32) for low in (-1, 0))

    def loss_of(p: Tree, x: Array, t: Array) -> Array:
        u, u_t, u_x, u_xx = WAYS[way](p, x, t)
        return jnp.square(u_t + u * u_x - BURGERS["viscosity"] * u_xx).mean()

    return jitted_step(loss_of, params, optax.adam(1e-3), x, t)


if __name__ == "__main__":
    serve(list(WAYS), step_by)
