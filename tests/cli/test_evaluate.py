import json

import pytest

from boxsift.cli import main


@pytest.fixture
def run(tmp_path, capsys):
    """The pedestrian by day is found, under the class's 2018 name; the one by night is not."""

    def frame(name, time, **label):
        box = {"x1": 10, "y1": 10, "x2": 59, "y2": 59}
        labels = [{"category": "pedestrian", "box2d": box, **label}]
        return {"name": name, "attributes": {"timeofday": time}, "labels": labels}

    truth, found = tmp_path / "truth.json", tmp_path / "found.json"
    truth.write_text(json.dumps([frame("a.jpg", "daytime"), frame("b.jpg", "night")]))
    found.write_text(json.dumps([frame("a.jpg", "daytime", category="person", score=0.9)]))

    def run_evaluate(*options):
        with pytest.raises(SystemExit) as stop:
            main(["evaluate", str(truth), str(found), *options])
        return stop.value.code or 0, *capsys.readouterr()

    return run_evaluate


def test_json(run):
    code, out, _ = run("--json")
    result = json.loads(out)
    assert code == 0
    assert result["ap"] == pytest.approx(51 / 101)
    assert result["classes"]["pedestrian"]["ap50"] == pytest.approx(51 / 101)
    assert result["ap_small"] is None
    times = result["attributes"]["timeofday"]
    assert (times["daytime"]["ap"], times["night"]["ap"]) == (1, 0)


def test_tables_show_points(run):
    rows = [line.split() for line in run()[1].splitlines()]
    assert ["pedestrian", "2", "2", "1", "50.5", "50.5", "50.0"] in rows
    assert ["night", "1", "1", "0", "0.0", "0.0", "0.0"] in rows


def test_where(run):
    assert json.loads(run("--where", "timeofday = 'daytime'", "--json")[1])["ap"] == 1


def test_bad_input_exits_2(run):
    code, out, error = run("--by", "weather")
    assert (code, out) == (2, "")
    assert "no attribute 'weather'" in error
