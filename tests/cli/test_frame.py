import json
import subprocess
import sys
from typing import Any

import pytest
import typer

import boxsift
from boxsift.analyses.result import Result, Table
from boxsift.cli import COMMANDS, main
from boxsift.cli.frame import as_command, run
from boxsift.cli.options import READING
from boxsift.formats.loading import ReadOptions

NAME = "[red]car[/] :smile: \x1b[2J\u202e車"


class Echo(Result):
    def __init__(self, **values):
        self.values = values

    def to_dict(self):
        return self.values

    def tables(self):
        return [Table(NAME, [NAME], [[NAME]], NAME)]


def call(function, capsys, *arguments):
    app = typer.Typer()
    app.command()(as_command(function))
    with pytest.raises(SystemExit) as stop:
        run(app, list(arguments))
    return stop.value.code, *capsys.readouterr()


def echo(**reading: Any) -> Result:
    return Echo(**reading, score=float("nan"))


def test_reading_options_reach_the_function_and_json_is_valid(capsys):
    code, out, err = call(echo, capsys, "--json", "--name-pattern", "*_{車}")
    assert (code, err) == (0, "")
    expected = {"name_pattern": "*_{車}", "score": None}
    assert json.loads(out) == expected
    assert READING.keys() == ReadOptions.__annotations__.keys()


def test_users_text_stays_text(capsys):
    _, out, _ = call(echo, capsys)
    assert out.count(r"[red]car[/] :smile: \x1b[2J\u202e車") == 4
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (boxsift.BoxsiftError("a.json: bad \x1b"), 2, "Error: a.json: bad \\x1b\n"),
        (PermissionError(13, "Permission denied", "a.json"), 2, "a.json: Permission denied"),
        (MemoryError(), 2, "Out of memory"),
        (KeyError("x"), 1, "a fault in boxsift"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_give_a_message_and_a_code(capsys, monkeypatch, error, code, message):
    def fail() -> Result:
        raise error

    monkeypatch.delenv("BOXSIFT_DEBUG", raising=False)
    found, out, err = call(fail, capsys)
    assert (found, out) == (code, "")
    assert message in err and "Traceback" not in err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_a_public_function(name, capsys):
    with pytest.raises(SystemExit) as stop:
        main([name, "--help"])
    assert stop.value.code == 0 and "json" in capsys.readouterr().out
    assert callable(getattr(boxsift, name))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "boxsift", "--help"]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"polars", "numpy", "torch", "matplotlib", "PIL", "duckdb"}


def test_stats_convert_and_pool_from_the_command_line(tmp_path, capsys):
    def boxsift_json(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--json"])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    labels = tmp_path / "data" / "labels.json"
    labels.parent.mkdir()
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40]}],
        "categories": [{"id": 1, "name": "Van"}],
    }
    labels.write_text(json.dumps(content))
    yolo, pool = tmp_path / "yolo", tmp_path / "pool"
    assert (
        boxsift_json("convert", labels, "--to", "yolo", "--out", yolo, "--no-images")["boxes"] == 1
    )
    boxsift_json("pool", f"a={labels}", yolo, "--map", "vehicle", "--out", pool)
    stats = boxsift_json("stats", pool, "--sql", "SELECT sum(vehicle_medium) AS n FROM images")
    assert stats["attributes"] == {"source": {"a": 1, "yolo": 1}}
    assert stats["rows"] == [{"n": 2}]
