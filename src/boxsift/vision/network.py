"""A small fully connected network, trained from gradients that the caller works out.

A step takes about a millisecond, so autograd's bookkeeping would be a large part of it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from boxsift.vision.device import Device

_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of the steps over which the rate rises and falls


class Network:
    def __init__(
        self,
        widths: Sequence[int],
        output_bias: Sequence[float],
        device: Device,
        random: np.random.Generator,
    ) -> None:
        """`widths` are those of the input and the hidden layers."""
        self._shapes = list(pairwise([*widths, len(output_bias)]))
        size = sum((inputs + 1) * outputs for inputs, outputs in self._shapes)
        # One flat tensor for all layers makes the optimiser's step a single call.
        self._exact, self._gradient, self._momentum, self._variance = torch.zeros(
            (4, size), device=device.place
        )
        self._steps = torch.zeros((), device=device.place)
        layers = self._layers(self._exact)
        for index, (weight, _) in enumerate(layers):
            gain = 0.1 if index == len(layers) - 1 else 0.7
            start = random.standard_normal(weight.shape, np.float32) * gain / len(weight) ** 0.5
            weight.copy_(torch.from_numpy(start))
        layers[-1][1].copy_(torch.tensor(output_bias))
        self._fast, self._fast_gradient = (
            t.to(device.dtype) for t in (self._exact, self._gradient)
        )
        self._weights = self._layers(self._fast)
        self._gradients = self._layers(self._fast_gradient)
        self._inputs: list[Tensor] = []

    def __call__(self, values: Tensor) -> NDArray[np.float32]:
        self._inputs = [values.to(self._fast.device)]
        for weight, bias in self._weights[:-1]:
            self._inputs.append(torch.addmm(bias, self._inputs[-1], weight).relu_())
        weight, bias = self._weights[-1]
        return torch.addmm(bias, self._inputs[-1], weight).float().cpu().numpy()

    def learn(self, output_gradient: NDArray[np.float32], rate: float, done: float) -> None:
        """One Adam step for the last call's batch. `done` is the share of training behind us."""
        gradient = torch.from_numpy(output_gradient).to(self._fast)
        for index in reversed(range(len(self._weights))):
            values, (for_weight, for_bias) = self._inputs[index], self._gradients[index]
            torch.mm(values.T, gradient, out=for_weight)
            torch.sum(gradient, 0, out=for_bias)
            if index:
                gradient = gradient @ self._weights[index][0].T
                gradient = torch.ops.aten.threshold_backward.default(gradient, values, 0)
        self._gradient.copy_(self._fast_gradient)
        rate *= min(0.02 + done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        adam(
            [self._exact], [self._gradient], [self._momentum], [self._variance], [], [self._steps],
            fused=True, lr=rate, beta1=0.9, beta2=0.99, eps=1e-8,
            weight_decay=0, amsgrad=False, maximize=False,
        )  # fmt: skip
        self._fast.copy_(self._exact)

    def _layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        parts = flat.split([(inputs + 1) * outputs for inputs, outputs in self._shapes])
        tables = [part.view(-1, shape[1]) for part, shape in zip(parts, self._shapes, strict=True)]
        return [(table[:-1], table[-1]) for table in tables]
