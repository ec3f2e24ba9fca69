"""Runs the manual's examples, page by page, on small generated datasets with short trainings.

A block under the line `<!-- not run: REASON -->` is only parsed.
"""

import ast
import csv
import json
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import pytest
import typer

import boxsift
from boxsift.cli import COMMANDS, main
from boxsift.cli.frame import CHECK_FAILED, build_app
from boxsift.workflows.shapes import write_flawed_pool, write_shapes

PROJECT = Path(__file__).parents[2]
PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_SHORT_TRAINING = {
    "vision.probe": {"_FEWEST_STEPS": 2},
    "experiments.trainers.detector": {"EPOCHS": 0.001, "FEWEST_STEPS": 1},
    "analyses.train": {"USUAL_EPOCHS": 0.001, "FEWEST_STEPS": 2},
}
_STEPS_TO_FIND_AN_EFFECT = 60  # or there would be nothing to confirm
_NAMES = {
    "disc": "car", "square": "bus", "triangle": "pedestrian", "heads": "clear", "tails": "rainy",
}  # fmt: skip


@dataclass
class Block:
    language: str
    code: str
    is_run: bool

    def commands(self):
        """The words of each line of a shell block."""
        lines = self.code.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks_of(page):
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [Block(language, code, not mark) for mark, language, code in found]


def runnable(page):
    return [b for b in blocks_of(page) if b.is_run and b.language in ("sh", "python")]


def as_streets(folder):
    """Gives the demo's shapes the classes, attributes and file names that the manual speaks of."""
    for labels in folder.glob("*.json"):
        frames = json.loads(labels.read_text())
        for number, frame in enumerate(frames):
            old, is_night = frame["attributes"], frame["attributes"]["condition"] == "night"
            name = f"{is_night:d}_{60 + number // 2 % 2 * 40}_30_{frame['name']}"
            (folder / "images" / frame["name"]).rename(folder / "images" / name)
            frame["name"] = name
            frame["attributes"] = {"timeofday": old["condition"], "weather": _NAMES[old["placebo"]]}
            for label in frame["labels"]:
                label["category"] = _NAMES[label["category"]]
        labels.write_text(json.dumps(frames))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder with everything that an example may name without making it first."""
    folder = tmp_path_factory.mktemp("manual")
    write_flawed_pool(folder / "DATA", 130, seed=0)
    write_shapes(folder / "TARGET", 24, seed=1, nights=1)
    write_shapes(folder / "OTHER", 24, seed=2, nights=0)
    for name in ("DATA", "TARGET", "OTHER"):
        as_streets(folder / name)
    shutil.copytree(folder / "TARGET/images", folder / "PHOTOS")
    boxsift.pool({"a": folder / "DATA", "b": folder / "OTHER"}, out=folder / "POOL")

    data = boxsift.load(folder / "DATA")
    names = dict(data.images.select("image_id", "image").rows())
    (folder / "mine.txt").write_text("\n".join(data.images.filter(split="train")["image"][:20]))
    with (folder / "conditions.csv").open("w", newline="") as file:
        rows = [(name, "ab"[row // 4 % 2], f"ride {row // 4}") for row, name in names.items()]
        csv.writer(file).writerows([("image", "camera", "ride"), *rows])
    boxes = data.boxes.select("image_id", "class", "x1", "y1", "x2", "y2").rows()
    detections = [
        {"image_id": names[image], "category_id": name, "bbox": [x, y, x2 - x, y2 - y], "score": 1}
        for image, name, x, y, x2, y2 in boxes
    ]
    (folder / "predictions.json").write_text(json.dumps(detections))
    return folder


@pytest.fixture(scope="module")
def short_training(tmp_path_factory):
    """With a cache of its own, since no trial's key knows that it was cut short."""
    from boxsift.vision import probe

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXSIFT_CACHE", str(tmp_path_factory.mktemp("manual-cache")))
        for module, lengths in _SHORT_TRAINING.items():
            for name, length in lengths.items():
                patch.setattr(import_module(f"boxsift.{module}"), name, length)
        for stage in ("SCOUT", "PROPOSER", "JUDGE"):
            patch.setattr(probe, stage, replace(getattr(probe, stage), effort=0))
        yield


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, stand_ins, short_training, tmp_path, monkeypatch, capsys):
    blocks, home = runnable(page), tmp_path / "home"
    shutil.copytree(stand_ins, home)
    monkeypatch.chdir(home)
    code = "".join(block.code for block in blocks)
    if "cache clear" in code or "--confirm" in code:  # neither may touch the other pages' trials
        monkeypatch.setenv("BOXSIFT_CACHE", str(tmp_path / "cache"))
    if "--confirm" in code:
        monkeypatch.setattr("boxsift.vision.probe._FEWEST_STEPS", _STEPS_TO_FIND_AN_EFFECT)
    variables = {"boxsift": boxsift}
    for block in blocks:
        if block.language == "python":
            exec(compile(block.code, page.name, "exec"), variables)
            continue
        for program, *words in block.commands():
            assert program == "boxsift", "mark this block as not run, with the reason"
            with pytest.raises(SystemExit) as exit_:
                main(words)
            said = capsys.readouterr().err
            expected = CHECK_FAILED if "--fail-on" in words else 0  # DATA has leaks
            assert (exit_.value.code or 0) == expected, f"{words}: {said}"
            assert "--confirm" not in words or "Confirming" in said


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build_app(COMMANDS)).commands


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_what_is_not_run_still_parses(page, commands):
    for block in blocks_of(page):
        assert block.language, "name the block's language, so that it is known what to run"
        if block.language == "python":
            ast.parse(block.code)
        for line in block.commands() if block.language == "sh" else ():
            for part in shlex.join(line).split(" '&&' "):
                program, *words = shlex.split(part)
                if Path(program).name == "boxsift":
                    commands[words[0]].make_context(words[0], words[1:])


def test_the_manual_names_every_option_and_no_other(commands):
    real = {
        flag
        for command in commands.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("--")
    }
    scripts = "".join(file.read_text(encoding="utf-8") for file in PROJECT.glob("benchmarks/*.py"))
    named = set()
    for page in PAGES:
        text = _BLOCK.sub("", page.read_text(encoding="utf-8"))
        flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))
        others = set(re.findall(r'"(--[a-z-]+)"', scripts)) if page.stem == "benchmarks" else set()
        assert not flags - real - others - {"--help", "--version", "--head"}, page.name
        named |= flags
    defaults = {"--images", "--check", "--merge", "--pixels", "--browser", "--mirror", "--redraw"}
    assert not real - named - defaults
