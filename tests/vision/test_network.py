import numpy as np
import pytest
import torch

from boxsift.vision.device import Device
from boxsift.vision.network import Network


def test_learning_agrees_with_autograd_and_adam():
    random = np.random.default_rng(0)
    network = Network([6, 5, 4], [0.0, -1.0], Device(torch.device("cpu"), torch.float32), random)
    layers = [[part.clone().requires_grad_() for part in layer] for layer in network._weights]
    optimiser = torch.optim.Adam([part for layer in layers for part in layer], 0.01, (0.9, 0.99))
    for _ in range(5):
        inputs, wanted = torch.from_numpy(random.normal(size=(32, 8)).astype("f4")).split(6, dim=1)
        values = inputs
        for weight, bias in layers[:-1]:
            values = (values @ weight + bias).relu()
        values = values @ layers[-1][0] + layers[-1][1]
        output = network(inputs)
        assert output == pytest.approx(values.detach().numpy(), abs=1e-5)
        network.learn(2 * (output - wanted.numpy()), 0.01, done=0.2)
        optimiser.zero_grad()
        (values - wanted).square().sum().backward()
        optimiser.step()
