"""A script that has Ultralytics do the job in a JSON file, all within its working directory."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_DETECTING = ("imgsz", "device", "conf", "iou", "max_det", "agnostic_nms", "augment", "nms")
_LEAST_SCORE = 0.001  # as in its own validation


def open_model(name: str, folder: Path) -> Any:
    """With settings of its own in `folder`: nothing is reported, synced, logged or installed."""
    home = folder / "settings" / "Ultralytics"
    home.mkdir(parents=True, exist_ok=True)
    # It reads these while it is imported. By default they lie in the user's git repository.
    places = {f"{kind}_dir": str(folder / kind) for kind in ("datasets", "weights", "runs")}
    (home / "settings.json").write_text(json.dumps({"sync": False, **places}))
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # it would download them, for plots only
        (home / font).touch()
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    os.environ.update(
        YOLO_CONFIG_DIR=str(home.parent), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false"
    )
    import torch

    threads = torch.get_num_threads()
    from ultralytics import YOLO, settings

    settings.update({name: False for name, value in settings.items() if value is True})
    model = YOLO(name)
    for event in ("on_train_start", "on_predict_start"):  # on a CPU, it would leave a core idle
        model.add_callback(event, lambda _: torch.set_num_threads(threads))
    return model


def train(model: Any, folder: Path, settings: dict[str, Any]) -> str:
    """The path of the last epoch's weights. No score chooses them, or ends the training."""
    if model.task != "detect":
        sys.exit(f"This is a model for the task {model.task}. Give one that detects boxes.")
    unscored = {"val": False, "patience": 0, "plots": False}
    model.train(**settings, **unscored, project=str(folder), name="run", exist_ok=True)
    if not model.trainer.loss.isfinite():
        sys.exit("The loss is not finite: the training broke down.")
    return str(model.trainer.last)


def detect(model: Any, images: Sequence[str], settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """COCO results, with classes numbered from 0."""
    given = {name: settings[name] for name in _DETECTING if settings.get(name) is not None}
    for image in images:
        (result,) = model.predict(image, **{"conf": _LEAST_SCORE} | given, verbose=False)
        for x1, y1, x2, y2, score, label in result.boxes.data.tolist():
            box, name = [x1, y1, x2 - x1, y2 - y1], Path(image).name
            yield {"file_name": name, "category_id": int(label), "bbox": box, "score": score}


def main(job: dict[str, Any]) -> None:
    folder = Path.cwd()
    model = open_model(job["model"], folder)
    if "settings" not in job:  # only the download was wanted
        shutil.copyfile(model.ckpt_path, job["out"])
        return
    trained = open_model(train(model, folder, job["settings"]), folder)
    Path(job["out"]).write_text(json.dumps(list(detect(trained, job["images"], job["settings"]))))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()))
