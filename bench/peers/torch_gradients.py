"""The workloads of bench/gradients.cpp in PyTorch.

Usage: python torch_gradients.py WORKLOAD MODE... It then takes requests, as turns.py describes.
"""

import math
import sys
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch_modes import Style, serve_modes, set_up
from torch_step import build
from turns import Step
from workloads import BURGERS, WORKLOADS


class Burgers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [m for a, b in pairwise(BURGERS["widths"]) for m in (nn.Linear(a, b), nn.Tanh())]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return t * (1 - x * x) * self.layers(torch.cat([x, t], 1)) - torch.sin(math.pi * x)

    def loss_by_backprop(self, x: Tensor, t: Tensor) -> Tensor:
        x, t = x.detach().requires_grad_(), t.detach().requires_grad_()
        u = self(x, t)
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        return (u_t + u * u_x - BURGERS["viscosity"] * u_xx).square().mean()

    def loss_by_transforms(self, x: Tensor, t: Tensor) -> Tensor:
        def total_u(x: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
            u = self(x, t)
            return u.sum(), u

        def total_u_x(x: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
            (u_x, u_t), u = grad(total_u, (0, 1), has_aux=True)(x, t)
            return u_x.sum(), (u, u_t, u_x)

        u_xx, (u, u_t, u_x) = grad(total_u_x, has_aux=True)(x)
        return (u_t + u * u_x - BURGERS["viscosity"] * u_xx).square().mean()


def burgers_step(style: Style) -> Step:
    model = Burgers()
    x, t = 2 * torch.rand(BURGERS["points"], 1) - 1, torch.rand(BURGERS["points"], 1)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    # Compiled code has no second backward pass. Forward mode compiles too, but is several times as slow.
    loss_of = torch.compile(model.loss_by_transforms) if style.compiles else model.loss_by_backprop

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of(x, t)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def sample_gradients(name: str, style: Style) -> Step:
    model, x, y = build(WORKLOADS[name])
    weights = {key: parameter.detach() for key, parameter in model.named_parameters()}

    def loss_of_sample(weights: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(functional_call(model, weights, x.unsqueeze(0)), y.unsqueeze(0))

    gradients_of = vmap(grad(loss_of_sample), in_dims=(None, 0, 0))
    if style.compiles:
        gradients_of = torch.compile(gradients_of)
    return lambda: float(len(gradients_of(weights, x, y)))


def main(name: str, *modes: str) -> None:
    set_up()
    is_burgers = name == "burgers"
    serve_modes(
        burgers_step if is_burgers else partial(sample_gradients, name.removesuffix("-samples")), modes
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
