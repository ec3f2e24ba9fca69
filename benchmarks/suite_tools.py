"""Does one of the suite's jobs in this process: `suite_tools.py TOOL DATA OUT [CALL]`.

Each function imports its tool, and returns the work to time. The last line printed is its seconds.
"""

import contextlib
import json
import os
import sys
import time
from pathlib import Path


def boxsift(data, out, call):
    import boxsift

    name, arguments, options, uses_network = json.loads(call)
    function = getattr(boxsift, name)
    if uses_network:
        import timm  # noqa: F401
    return lambda: function(*arguments, **options).to_dict()


def globox_counting(data, out):
    from collections import Counter

    from globox import AnnotationSet

    path = data / "labels/truth.json"
    return lambda: Counter(box.label for box in AnnotationSet.from_coco(path).all_boxes)


def globox_converting(data, out):
    from globox import AnnotationSet

    out.mkdir()
    return lambda: AnnotationSet.from_coco(data / "labels/truth.json").save_pascal_voc(out)


def ultrafast_pycocotools(data, out):
    import ultrafast_pycocotools  # noqa: F401
    from scoring import score

    return lambda: score("ultrafast_pycocotools", data / "labels")


def sklearn_folds(data, out):
    """It balances one label for each image: here, its rarest class."""
    import numpy as np
    from sklearn.model_selection import StratifiedGroupKFold

    def work():
        rarest = {}
        for box in json.loads((data / "labels/truth.json").read_bytes())["annotations"]:
            rarest[box["image_id"]] = max(rarest.get(box["image_id"], 0), box["category_id"])
        images, labels = np.array(list(rarest.items())).T
        return list(StratifiedGroupKFold(5).split(images, labels, images))

    return work


def supervision_merging(data, out):
    from supervision import DetectionDataset

    def work():
        parts = [
            DetectionDataset.from_coco(f"{data}/{name}/images", f"{data}/{name}/annotations.json")
            for name in ("shelves", "target")
        ]
        DetectionDataset.merge(parts).as_coco(f"{out}/images", f"{out}/annotations.json")

    return work


def cleanvision_copies(data, out):
    from duplicate_tools import cleanvision

    steps = cleanvision(data / "shelves/images")
    next(steps)
    return lambda: next(steps)


def nano(out):
    """YOLO11n with random weights, given all the cores."""
    out.mkdir()
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(out)}
    os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
    import torch
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    model, cores = YOLO("yolo11n.yaml"), int(os.environ["OMP_NUM_THREADS"])
    for event in ("on_train_start", "on_predict_start"):
        model.add_callback(event, lambda _: torch.set_num_threads(cores))
    return model


def ultralytics_training(data, out):
    model, options = nano(out), {"imgsz": 256, "rect": True, "device": "cpu", "plots": False}
    return lambda: model.train(data=data / "yolo/data.yaml", epochs=1, project=out, **options)


def ultralytics_predicting(data, out):
    model, options = nano(out), {"imgsz": 256, "batch": 16, "conf": 0.003, "verbose": False}
    images = data / "shelves/images"
    return lambda: [each.boxes.data.tolist() for each in model(images, stream=True, **options)]


if __name__ == "__main__":
    tool, data, out, *call = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        work = globals()[tool](Path(data), Path(out), *call)
        start = time.perf_counter()
        work()
    print(f"\n{time.perf_counter() - start}")
