"""Adds boxsift's affinity head to a torchvision Faster R-CNN.

    model = torchvision.models.detection.fasterrcnn_resnet50_fpn(num_classes=2)
    add_affinity(model, objects=[68634, 46814, 33942])  # boxes from each source

Train it as usual, with one more entry in each target: `"source": torch.tensor(index)`. The losses
gain `loss_affinity`, and each image's detections gain `affinity`, a row of scores for each box.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from boxsift import AffinityHead


def add_affinity(model: FasterRCNN, objects: Sequence[float], weight: float = 0.3) -> None:
    model.roi_heads = WithAffinity(model.roi_heads, objects, weight)


class WithAffinity(nn.Module):
    """The model's own heads, and the affinity head on the features that its class head reads."""

    def __init__(self, heads: Any, objects: Sequence[float], weight: float) -> None:
        super().__init__()
        self.heads, self.weight = heads, weight
        self.affinity = AffinityHead(heads.box_predictor.cls_score.in_features, objects)

    def forward(self, maps: Any, proposals: Any, sizes: Any, targets: Any = None) -> Any:
        detections, losses = self.heads(maps, proposals, sizes, targets)
        boxes = [each["boxes"] for each in (targets if self.training else detections)]
        logits = self._logits(maps, boxes, sizes)
        if self.training:
            source = torch.cat([each["source"].expand(len(each["boxes"])) for each in targets])
            losses["loss_affinity"] = self.weight * self.affinity.loss(logits, source)
        else:
            scores = logits.softmax(1).split([len(each) for each in boxes])
            for found, affinity in zip(detections, scores, strict=True):
                found["affinity"] = affinity
        return detections, losses

    def _logits(self, maps: Any, boxes: list[Tensor], sizes: Any) -> Tensor:
        return self.affinity(self.heads.box_head(self.heads.box_roi_pool(maps, boxes, sizes)))
