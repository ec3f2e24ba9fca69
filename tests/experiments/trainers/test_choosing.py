"""What `--trainer` takes, and what it refuses before any work."""

from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from boxsift import BoxsiftError
from boxsift.experiments.trainers import trainer_named
from boxsift.experiments.trainers.words import split_words

SETS = "{train} {validation} {out}"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a  it's\tb's $(x) =1+1 *.py %X%", ["a", "it's", "b's", "$(x)", "=1+1", "*.py", "%X%"]),
        (r'"C:\My Python\py.exe" D:\a\ \\nas\b', [r"C:\My Python\py.exe", "D:\\a\\", r"\\nas\b"]),
        ("""--a="b c" --d='e f' '' "it's" '"' """, ["--a=b c", "--d=e f", "", "it's", '"']),
        ("'|' a>b", ["|", "a>b"]),
        ("~/a cfg=~/b '~/c' ~d", [f"{Path.home()}/a", f"cfg={Path.home()}/b", "~/c", "~d"]),
    ],
)
def test_words_are_split_as_users_expect_on_any_system(line, words):
    assert split_words(line) == words


@given(st.lists(st.text(st.characters(exclude_characters='"'))))
def test_anything_in_double_quotes_stays_as_it_is(words):
    assert split_words(" ".join(f'"{word}"' for word in words)) == words


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("yolo", "probe, detector, ultralytics:MODEL, command:LINE"),
        ("probe:x", "nothing after a colon"),
        ("Detector:x", "nothing after a colon"),
        ("command", "command:LINE"),
        ("command:yolo:", "lacks {train}"),
        ("ultralytics: ", "ultralytics:MODEL"),
        (f"command:no-such-program {SETS}", "no program 'no-such-program'"),
        (f"command:python absent.py {SETS}", "no script absent.py"),
        (f"command:hyp.yaml {SETS}", "cannot be run by itself"),
        (f"command:A=1 python {SETS}", "no shell"),
        (f"command:python {SETS} > log", "no shell"),
        (f'command:python "{SETS}', "never closed"),
        (f"command:darknet:python {SETS}", "Choose one of: coco, yolo"),
        ("command:python {train} {val} {out}", "has {val}, but the placeholders are"),
        ("command:python {train} {validation}", "lacks {out}"),
        ("ultralytics:absent.pt", "no file absent.pt"),
        ("ultralytics:yolo99n.yaml", "no file yolo99n.yaml"),
        ("ultralytics:yolo11n", "neither weights"),
        ("ultralytics:yolo11n.yaml epoch=3", "no setting 'epoch'. Is it epochs?"),
        ("ultralytics:yolo11n.yaml epochs=many", "Give a number"),
        ("ultralytics:yolo11n.yaml lr0=0,01", "Give a number"),
        ("ultralytics:yolo11n.yaml lrf=0,5", "Give a number"),
        ("ultralytics:yolo11n.yaml epochs 3", "not a setting"),
        ("ultralytics:yolo11n.yaml patience=5", "boxsift sets patience"),
        ("ultralytics:yolo11n.yaml single_cls=true", "other classes"),
        ("ultralytics:yolo11n.yaml cfg=absent.yaml", "absent.yaml"),
        ("ultralytics:yolo11n.yaml cfg=hyp.yaml", "no setting 'anchor_t'"),
        ("ultralytics:yolo11n.yaml cfg=broken.yaml", "broken.yaml, line 1: broken YAML"),
        (lambda train: [], "function of (train, validation)"),
    ],
)
def test_a_bad_choice_is_refused_at_once(home, choice, cause):
    (home / "hyp.yaml").write_text("anchor_t: 4.0")
    (home / "broken.yaml").write_text("epochs: [")
    with pytest.raises(BoxsiftError) as error:
        trainer_named(choice)
    assert cause in str(error.value)


def test_ultralytics_own_defaults_serve_as_a_cfg(home):
    defaults = Path(find_spec("ultralytics").origin).with_name("cfg") / "default.yaml"
    settings = trainer_named(f'ultralytics:yolo11n.yaml cfg="{defaults}"')._settings
    assert settings.items() <= yaml.safe_load(defaults.read_bytes()).items()
    assert "lr0" in settings and "patience" not in settings


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("boxsift.experiments.trainers.ultralytics.find_spec", lambda _: None)
    with pytest.raises(BoxsiftError, match="pip install ultralytics"):
        trainer_named("ultralytics:yolo11n.yaml")


def test_names_are_short_and_hold_no_argument(home):
    (home / "fit.py").touch()
    assert trainer_named(f"Command: python fit.py --token=secret {SETS}").name == "fit.py model"
    assert trainer_named("ultralytics:yolo11n.yaml epochs=3").name == "yolo11n model"
    with pytest.raises(BoxsiftError) as error:
        trainer_named("python fit.py --token=secret")
    assert "secret" not in str(error.value)
