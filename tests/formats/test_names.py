"""Names that mean something to a page, a spreadsheet, YAML, SQL or Rich stay plain text."""

import csv
import json
import os
from xml.etree import ElementTree

import pytest
import yaml

import boxsift
from boxsift.cli import main
from boxsift.formats.writers.job import IMAGE_FOLDERS

NAMES = [
    "<b>x</b>",
    "=1+1",
    "it's",
    'a "b", c; d',
    "[red]y[/red]",
    "{z} %s &amp; #: \\n",
    "^w.*$",
    "no",
    "1e3",
    "null",
]
# Windows has no file names with these, and so an export has none.
FILES = ["=1+1.png", "it's.png", "[red]&amp;.png", "null.png"] + ["<b>x.png"] * (os.name != "nt")


@pytest.fixture(scope="module")
def source(make_files):
    """Each name is a class, an attribute and a value. Every image has a box of each class."""
    boxes = [
        {"image_id": image, "category_id": n + 1, "bbox": [n, 2, 10, 10]}
        for image in range(len(FILES))
        for n in range(len(NAMES))
    ]
    labels = {
        "images": [{"id": n, "file_name": file} for n, file in enumerate(FILES)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(NAMES, 1)],
        "annotations": boxes,
    }
    root = make_files({"data/labels.json": labels} | {f"data/{file}": (32, 24) for file in FILES})
    with (root / "more.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[image, *NAMES[n:], *NAMES[:n]] for n, image in enumerate(FILES)]
        csv.writer(file).writerows([["image", *NAMES], *rows])
    return root


@pytest.fixture(scope="module")
def dataset(source):
    return boxsift.load(source / "data", attributes=source / "more.csv")


def quoted(text, mark="'"):
    return mark + text.replace(mark, mark * 2) + mark


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    out, err = capsys.readouterr()
    assert not stop.value.code, err
    return out


@pytest.mark.parametrize("to", IMAGE_FOLDERS)
def test_through_every_format(dataset, to, tmp_path, capsys):
    boxsift.convert(dataset, to=to, out=tmp_path)
    back = boxsift.load(tmp_path)
    # Polars would take a column that starts with ^ for a pattern.
    assert back.attributes == tuple(name.replace("^", "_^") for name in NAMES)
    assert list(back.classes) == NAMES
    assert back.boxes["class"].to_list() == NAMES * len(FILES)
    for n, file in enumerate(FILES):
        [row] = back.images.filter(original_image=file).to_dicts()
        assert [row[name] for name in back.attributes] == NAMES[n:] + NAMES[:n]
        assert row["image"].endswith("/" + file.replace("<", "_").replace(">", "_"))

    for name, value in zip(back.attributes, NAMES, strict=True):
        condition = f"""{quoted(name, '"')} = {quoted(value)}"""
        assert boxsift.load(back, where=condition).images["original_image"].to_list() == FILES[:1]
    sql = f"SELECT DISTINCT class FROM boxes WHERE class IN ({', '.join(map(quoted, NAMES))})"
    rows = json.loads(printed(capsys, "stats", tmp_path, "--sql", sql, "--json"))["rows"]
    assert sorted(row["class"] for row in rows) == sorted(NAMES)
    text = printed(capsys, "stats", tmp_path)
    assert all(f"\n {name} " in text and f"{name}\n" in text for name in NAMES)


def test_other_programs_read_the_same_names(dataset, tmp_path):
    for to in ("yolo", "voc"):
        boxsift.convert(dataset, to=to, out=tmp_path / to, images=False)
    text = (tmp_path / "yolo/data.yaml").read_text(encoding="utf-8")
    assert list(yaml.safe_load(text)["names"].values()) == NAMES
    assert '"1e3"' in text  # a number in YAML 1.2, though not in PyYAML's 1.1
    root = ElementTree.parse(tmp_path / "voc/Annotations/[red]&amp;.xml").getroot()
    assert [name.text for name in root.iter("name")] == NAMES
    assert root.findtext("filename") == "[red]&amp;.png"


def test_scores_by_such_names(source, tmp_path, capsys):
    found = [
        {"image_id": file, "category_id": name, "bbox": [n, 2, 10, 10], "score": 1}
        for file in FILES
        for n, name in enumerate(NAMES)
    ]
    (tmp_path / "found.json").write_text(json.dumps(found))
    command = (
        "evaluate",
        source / "data",
        tmp_path / "found.json",
        "--attributes",
        source / "more.csv",
    )
    scores = json.loads(printed(capsys, *command, "--json"))
    assert {name: each["ap"] for name, each in scores["classes"].items()} == dict.fromkeys(NAMES, 1)
    assert set(scores["attributes"]["<b>x</b>"]) == set(NAMES[: len(FILES)])
    assert "By [red]y[/red]" in printed(capsys, *command)


def test_the_one_csv_that_boxsift_writes_has_no_formula(tmp_path):
    from boxsift.analyses.cleaning.changes import Change, write_changes

    names = [*NAMES, "@a", "-1+2", "'=1+1"]
    write_changes(tmp_path / "c.csv", [Change(name, "box renamed", name) for name in names], {})
    with (tmp_path / "c.csv").open(newline="", encoding="utf-8-sig") as file:
        cells = [row["old"] for row in csv.DictReader(file)]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert [cell.removeprefix("'") for cell in cells] == names
