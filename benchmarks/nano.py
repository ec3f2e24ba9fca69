"""Ultralytics' nano model as a rival: trained on a CPU for a set time, with all cores."""

import json
import time
from copy import deepcopy

import yaml

from boxsift.experiments.trainers.ultralytics_script import detect, open_model, train

BATCH = 8
# Unpadded batches, a step for each, and a short warm-up. It refuses bfloat16 on a CPU.
_SETTINGS = {
    "imgsz": 640, "batch": BATCH, "nbs": BATCH, "rect": True, "epochs": 3, "warmup_epochs": 0.3,
    "device": "cpu",
}  # fmt: skip
WEIGHTS_HELP = "yolo11n.pt, if it can be had; resnet18 for its head on an ImageNet backbone"


def train_nano(export, folder, weights, minutes, checkpoints=1):
    """Trains on a YOLO export, and keeps the weights at times that double up to `minutes`.

    Gives the seconds of training steps, the images seen and the file of each. Start-up, validation
    and saving are not counted.
    """
    data = yaml.safe_load((export / "data.yaml").read_text())
    (folder / "one.txt").write_text(str(min((export / "images/train").iterdir())))
    data |= {"path": str(export), "train": "images/train", "val": str(folder / "one.txt")}
    (folder / "data.yaml").write_text(yaml.safe_dump(data))
    settings = _SETTINGS | {"data": str(folder / "data.yaml"), "time": minutes / 60}
    if weights == "resnet18":
        weights, settings["freeze"] = _head_on_resnet18(folder), 1
    model = open_model(weights, folder)
    due, kept = [60 * minutes / 2**halvings for halvings in range(1, checkpoints)], []
    clock = {"seconds": 0.0, "images": 0}

    def resume(_):
        clock["since"] = time.perf_counter()

    def after_step(trainer):
        clock["seconds"] += time.perf_counter() - clock["since"]
        clock["images"] += BATCH
        if due and clock["seconds"] >= due[-1]:
            path = _save(trainer.ema.ema, folder / f"after{due.pop():.0f}.pt")
            kept.append((clock["seconds"], clock["images"], path))
        resume(trainer)

    model.add_callback("on_train_epoch_start", resume)
    model.add_callback("on_train_batch_end", after_step)
    # The step that uses up the time ends its epoch without that event.
    model.add_callback("on_train_epoch_end", lambda trainer: trainer.stop and after_step(trainer))
    last = train(model, folder, settings)
    return [*kept, (clock["seconds"], clock["images"], last)]


def predict_nano(weights, export, folder):
    """The file of its COCO results on the export's val."""
    model, images = open_model(weights, folder), sorted(map(str, (export / "images/val").iterdir()))
    found = detect(model, images, _SETTINGS)
    named = [each | {"category_id": model.names[each["category_id"]]} for each in found]
    (folder / "nano.json").write_text(json.dumps(named))
    return folder / "nano.json"


def _save(network, path):
    import torch

    network = deepcopy(network)
    network.criterion = None
    torch.save({"model": network}, path)
    return str(path)


def _head_on_resnet18(folder):
    """For where its COCO weights cannot be had: its own neck and head on the probe's backbone."""
    import timm

    layers = deepcopy(open_model("yolo11n.yaml", folder).model.yaml)
    # The neck reads strides 8, 16 and 32 from the layers 4, 6 and 10, so those keep their places.
    layers["backbone"] = [[-1, 1, "nn.Identity", []] for _ in layers["backbone"]]
    layers["backbone"][0] = [-1, 1, "TorchVision", [512, "resnet18", None, True, 2, True]]
    for place, channels, stage in ((4, 128, 6), (6, 256, 7), (10, 512, 8)):
        layers["backbone"][place] = [0, 1, "Index", [channels, stage]]
    (folder / "yolo11n-resnet18.yaml").write_text(yaml.safe_dump(layers))
    network = open_model(str(folder / "yolo11n-resnet18.yaml"), folder).model

    resnet = timm.create_model("resnet18.tv_in1k", pretrained=True)
    # Ultralytics feeds pixels from 0 to 1, so ImageNet's scaling goes into the first layer.
    first = resnet.conv1.weight.data
    mean, std = (first.new_tensor(resnet.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    first /= std
    resnet.bn1.running_mean += (first * mean).sum((1, 2, 3))
    for layer, pretrained in zip(network.model[0].m, resnet.children(), strict=False):
        layer.load_state_dict(pretrained.state_dict())
    return _save(network, folder / "yolo11n-resnet18.pt")
