"""The affinity head and its loss, for any PyTorch detector. It needs nothing else of boxsift."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class AffinityHead(nn.Module):
    """Scores which of the pooled datasets an object rests on (Becker and others, §2).

    `channels` is the width of the features that the detector's class head reads. `objects` is the
    number of training objects from each source: the loss weighs every source alike, so that
    scores do not follow a source's size. Give equal numbers for the paper's unweighted loss.

    >>> head = AffinityHead(256, objects=[5000, 300, 1200])
    >>> logits = head(torch.zeros(7, 256))  # the features of seven objects
    >>> loss = 0.3 * head.loss(logits, torch.tensor([0, 0, 1, 2, 2, 2, 0]))
    >>> logits.softmax(1).shape
    torch.Size([7, 3])
    """

    weights: Tensor

    def __init__(self, channels: int, objects: Sequence[float], gamma: float = 2.0) -> None:
        super().__init__()
        counts = torch.tensor(list(objects), dtype=torch.float32)
        if counts.ndim != 1 or not (counts >= 0).all() or not counts.sum() > 0:
            raise ValueError(f"objects must be a count for each source, not all zero: {objects}")
        self.linear, self.gamma = nn.Linear(channels, len(counts)), gamma
        even_share = counts.sum() / (counts > 0).sum()
        self.register_buffer("weights", torch.where(counts > 0, even_share / counts, 0))

    def forward(self, features: Tensor) -> Tensor:
        """Logits. Channels in, and sources out, are axis 1: of objects, or of whole maps."""
        logits = self.linear(features.movedim(1, -1))
        # A source without objects taught the detector nothing, so nothing can rest on it.
        return logits.masked_fill(self.weights == 0, -1e4).movedim(-1, 1)

    def loss(self, logits: Tensor, source: Tensor) -> Tensor:
        """The mean focal loss. `source` is shaped as `logits` less axis 1; -1 is no object."""
        is_object = source >= 0
        logits, source = logits.movedim(1, -1)[is_object], source[is_object]
        losses = self.weights[source] * focal_loss(logits, source, self.gamma)
        return losses.sum() / max(1, len(source))


def focal_loss(logits: Tensor, answer: Tensor, gamma: float) -> Tensor:
    """For each row: the softmax's cross-entropy, times (1 - p) ** gamma (Lin and others)."""
    entropy = nn.functional.cross_entropy(logits.float(), answer, reduction="none")
    # The floor keeps the gradient finite at p = 1 when gamma is below one.
    return (-torch.expm1(-entropy)).clamp(min=1e-12) ** gamma * entropy
