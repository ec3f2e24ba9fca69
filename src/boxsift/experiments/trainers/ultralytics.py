"""An Ultralytics model as a trainer. Only `ultralytics_script.py`, in its process, imports it."""

import ast
import json
import os
import re
import sys
from contextlib import suppress
from difflib import get_close_matches
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from boxsift import limits, storage
from boxsift.errors import BoxsiftError, TrialFailedError
from boxsift.experiments.trainers.base import Trainer
from boxsift.experiments.trainers.outside import Assignment, OutsideTrainer
from boxsift.experiments.trainers.words import split_words
from boxsift.experiments.trainers.workspace import run_process, with_log, workspace
from boxsift.formats.texts import read_text
from boxsift.formats.yaml_files import parse_yaml
from boxsift.progress import say

# What a trial decides. A `cfg` file may hold these, as one saved from an earlier run does.
_TRIALS_OWN = {
    "model", "task", "mode", "data", "split", "val", "patience", "seed", "device", "resume",
    "project", "name", "exist_ok", "save", "save_dir", "plots",
}  # fmt: skip
_CONSTANTS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("none", "null", "~", ""), None),
}
_USUAL_DETECTIONS = 300  # for each image, as in Ultralytics
_NAMES_A_FILE = ("pretrained", "distill_model")
_PUBLISHED = re.compile(r"(yolo|rtdetr)[\w-]+\.pt")
_SCRIPT = Path(__file__).with_name("ultralytics_script.py")


class UltralyticsTrainer(OutsideTrainer):
    """It holds the contents of the user's files, and Ultralytics is given copies of those too."""

    format = "yolo"

    def __init__(self, model: str, typed: dict[str, Any]) -> None:
        package = _package()
        defaults = yaml.safe_load((package / "cfg" / "default.yaml").read_bytes())
        self.name = f"{Path(model).stem} model"
        self._files: dict[str, bytes] = {}
        self._settings = {"epochs": defaults["epochs"]} | _settings(typed, defaults)
        self._model = model if _is_built_in(model, package) else self._held("model", model)
        for name in _NAMES_A_FILE:
            if isinstance(self._settings.get(name), str):
                self._settings[name] = self._held(name, self._settings[name])
        # Its code and not only its version, since people edit their copy.
        sources = sorted(path for kind in ("*.py", "*.yaml") for path in package.rglob(kind))
        self._key = storage.digest(
            self._model, sorted(self._settings.items()), *self._files, *self._files.values(),
            *map(Path.read_bytes, sources), version("torch"),
            storage.code_digest("experiments/trainers/ultralytics*.py"),
        )  # fmt: skip

    def key(self) -> str:
        return self._key

    def carry_out(self, assignment: Assignment) -> None:
        folder, train = assignment.folder, assignment.train
        for name, contents in self._files.items():
            (folder / name).parent.mkdir()
            (folder / name).write_bytes(contents)
        # It insists on a `val`, which decides nothing here: one training image keeps that short.
        labelled = train.images["image_id"] == train.boxes.filter(ignore=False)["image_id"][0]
        (train.root / "one.txt").write_bytes(
            f"./{train.images['image'].filter(labelled)[0]}".encode()
        )
        data = {"train": "images/train", "val": "one.txt", "names": dict(enumerate(train.classes))}
        (train.root / "data.yaml").write_bytes(yaml.safe_dump(data).encode())

        crowd = train.boxes["image_id"].unique_counts().to_numpy().max()
        most = max(_USUAL_DETECTIONS, 2 * int(crowd))  # or recall would be capped in crowds
        settings = {"imgsz": assignment.size, "max_det": most} | self._settings
        settings["epochs"] = max(1, round(settings["epochs"] * assignment.effort))
        if settings.get("time"):
            settings["time"] *= assignment.effort
        settings |= {"seed": assignment.seed, "device": assignment.device}
        job = {
            "model": self._model,
            "settings": settings | {"data": str(train.root / "data.yaml")},
            "images": [str(path) for path in assignment.validation.paths()],
            "out": str(assignment.out),
        }
        _run_script(job, folder)

    def _held(self, role: str, text: str) -> str:
        """Take in a file, and give the path that its copy will have."""
        path = Path(text).expanduser()
        if path.suffix.lower() not in (".pt", ".yaml", ".yml"):
            raise BoxsiftError(
                f"--trainer ultralytics: {text} is neither weights, such as yolo11n.pt, nor an "
                "architecture, such as yolo11n.yaml. A path with spaces needs quotes."
            )
        # The name tells Ultralytics the model's scale; some other letters in it would be lost.
        copy = f"{role}/" + re.sub(r"[^\w.-]", "_", path.stem) + path.suffix.lower()
        if file := _file_for(path):
            self._files[copy] = _read(file)
        elif _PUBLISHED.fullmatch(text):
            self._files[copy] = _downloaded(text)
        else:
            raise BoxsiftError(f"--trainer ultralytics: there is no file {text} in {Path.cwd()}.")
        return copy


def named(argument: str) -> Trainer:
    """`MODEL`, then any of Ultralytics' settings as `NAME=VALUE`."""
    model, *words = [argument] if os.path.isfile(argument) else split_words(argument)  # noqa: PTH113
    pairs = [word.rstrip(",").partition("=") for word in words]
    if loose := [name for name, equals, _ in pairs if not equals]:
        raise BoxsiftError(
            f"--trainer ultralytics: {loose[0]!r} is not a setting such as epochs=50. "
            "A path with spaces needs quotes."
        )
    return UltralyticsTrainer(model.rstrip(","), {name: value for name, _, value in pairs})


def _package() -> Path:
    spec = find_spec("ultralytics")
    if spec is None or spec.origin is None:
        raise BoxsiftError(
            "--trainer ultralytics needs Ultralytics, which is under the AGPL and so is not "
            "installed with boxsift. Add it with: pip install ultralytics-opencv-headless"
        )
    return Path(spec.origin).parent


def _is_built_in(model: str, package: Path) -> bool:
    known = {path.name for path in (package / "cfg" / "models").rglob("*.yaml")}
    return not known.isdisjoint((model, _without_scale(model))) and not _file_for(Path(model))


def _file_for(path: Path) -> Path | None:
    places = [path, path.with_name(_without_scale(path.name))] if path.suffix == ".yaml" else [path]
    return next(filter(Path.is_file, places), None)


def _without_scale(name: str) -> str:
    """One architecture's file serves every scale: `yolo11.yaml` for `yolo11n.yaml`."""
    return re.sub(r"(?<=\d)[nsmlx]", "", name, count=1)


def _settings(typed: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """What was typed, over what its `cfg` file holds."""
    if taken := _TRIALS_OWN.intersection(typed):
        raise BoxsiftError(
            f"--trainer ultralytics: boxsift sets {min(taken)} for each trial, so leave it out. "
            "--seed and --device are passed on, and the last epoch's weights are scored."
        )
    given = (_read_cfg(Path(typed["cfg"]).expanduser()) if "cfg" in typed else {}) | typed
    left_out = {"cfg", *_TRIALS_OWN}
    settings = {name: _value(value) for name, value in given.items() if name not in left_out}
    for name, value in settings.items():
        if name not in defaults:
            near = "".join(f" Is it {each}?" for each in get_close_matches(name, defaults, 1))
            raise BoxsiftError(f"--trainer ultralytics: it has no setting {name!r}.{near}")
        is_number = type(defaults[name]) is float or name in ("epochs", "batch")
        if is_number and not isinstance(value, int | float | list):
            raise BoxsiftError(f"--trainer ultralytics: {name} is {value!r}. Give a number.")
    if settings.get("single_cls"):
        raise BoxsiftError(
            "--trainer ultralytics: single_cls would give other classes than are scored. "
            "Join them with `boxsift pool --map` first."
        )
    return settings


def _read_cfg(path: Path) -> dict[str, Any]:
    settings = parse_yaml(path, read_text(path, limits.SETTINGS_BYTES), last_key_wins=True)
    if not isinstance(settings, dict):
        raise BoxsiftError(f"{path} should hold settings, one on each line, such as `epochs: 50`.")
    return settings


def _value(text: Any) -> Any:
    if isinstance(text, list):
        return [_value(each) for each in text]
    if str(text).lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BoxsiftError(f"--trainer ultralytics: {path}: {error.strerror}.") from error


def _downloaded(name: str) -> bytes:
    """Weights that Ultralytics publishes. It fetches them once, and the cache keeps them."""
    entry = storage.entry("answers", "ultralytics", name)
    if weights := storage.read(entry):
        return weights
    say(f"Ultralytics is downloading {name}.")
    with workspace() as folder:
        try:
            _run_script({"model": name, "out": "downloaded.pt"}, folder)
        except TrialFailedError as error:
            message = f"There is no file {name} here, and Ultralytics could not download it."
            raise BoxsiftError(with_log(message, folder)) from error
        weights = (folder / "downloaded.pt").read_bytes()
    storage.write(entry, weights)
    return weights


def _run_script(job: dict[str, Any], folder: Path) -> None:
    (folder / "job.json").write_bytes(json.dumps(job).encode())
    # Without -P, this very file would be what the script imports as `ultralytics`.
    command = [sys.executable, "-P", str(_SCRIPT), "job.json"]
    paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    environment = {**os.environ, "PYTHONPATH": paths}  # it must find the copy that was hashed
    run_process(command, folder, cwd=folder, environment=environment)
