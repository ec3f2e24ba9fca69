"""Muon for the weight matrices and AdamW for the rest, each tensor at a rate of its own."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from boxsift.vision.detector.network import Network

_NEW_MATRIX_RATE = 4  # as a multiple of the schedule's rate
_TRUNK_RATE = 3  # the same, and also of the tensor's own size, which folded batch norm scatters
_DECAY = 0.05  # of the new matrices; the trunk's pretrained weights are not pulled towards zero
_NARROWEST, _WIDEST = 32, 256  # of a matrix's shorter side; Muon is too slow on wider ones
_MOMENTUM = 0.9


def optimisers(network: Network, rate: float, dtype: torch.dtype) -> list[Optimizer]:
    """Each group's `peak` is its rate at the height of the schedule."""
    matrices: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for name, weight in network.named_parameters():
        is_matrix = _NARROWEST <= min(len(weight), weight[0].numel()) <= _WIDEST
        if name.startswith("trunk."):
            size = max(weight.detach().square().mean().sqrt().item(), 1e-3)
            peak, decay = _TRUNK_RATE * size * (2 if is_matrix else 1), 0.0
        else:
            peak, decay = (_NEW_MATRIX_RATE, _DECAY) if is_matrix else (1, 0.0)
        group = {"params": [weight], "peak": rate * peak, "weight_decay": decay}
        (matrices if is_matrix else others).append(group)
    return [Muon(matrices, {"dtype": dtype}), AdamW(others, betas=(0.9, 0.99), fused=True)]


class Muon(Optimizer):
    """Steps along the momentum with all its singular values set to one (Jordan and others).

    PyTorch's own takes no convolutions, and always works in bfloat16, which many CPUs emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            (weight,) = group["params"]
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            # The order of a row's entries does not matter, and this one needs no copy.
            ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
            step = orthogonalised(ahead.flatten(1), group["dtype"])
            length = 0.2 * max(step.shape) ** 0.5  # which makes its entries as large as Adam's
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.movedim(1, -1).sub_(step.reshape(ahead.shape), alpha=group["lr"] * length)


def orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps, which bring each singular value to about 0.7 to 1.2."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, dtype).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
