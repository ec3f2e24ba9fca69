import json
import os
import shutil
from dataclasses import replace

import polars as pl
import pytest

import boxsift
from boxsift.cli import main
from boxsift.errors import BoxsiftError

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def dataset(shapes):
    return boxsift.load(shapes)


def changed(dataset, **columns):
    return replace(dataset, images=dataset.images.with_columns(**columns))


def with_test(dataset, images):
    split = pl.when(images > ROW).then(pl.lit("test")).otherwise(pl.lit("train"))
    return changed(dataset, split=split)


def sizes(result):
    return {name: len(images) for name, images in result.splits.items()}


def test_parts_have_their_sizes_and_share_no_group(dataset):
    result = boxsift.split(dataset, ratios="70/20/10", pixels=False)
    assert sizes(result) == {"train": 210, "val": 60, "test": 30}
    images = result.dataset().images
    assert images.select("group", "split").n_unique() == 150
    assert images.filter(split="val")["image"].to_list() == result.splits["val"]
    assert result == boxsift.split(dataset, ratios=[0.7, 0.2, 0.1], pixels=False)
    assert result.splits != boxsift.split(dataset, ratios="70/20/10", pixels=False, seed=1).splits


def test_the_balance_agrees_with_counting_the_new_dataset(dataset):
    result = boxsift.split(dataset, pixels=False)
    val = boxsift.stats(result.dataset(), split="val")
    balance = {each.title: each for each in result.balance}
    assert balance["disc"].shares["val"] == val.classes["disc"] / val.boxes
    assert balance["condition = night"].shares["val"] == val.attributes["condition"]["night"] / 60
    small = sum(each["small"] for each in val.sizes.values())
    assert balance["small boxes"].shares["val"] == small / val.boxes
    assert result.parts["val"].boxes == val.boxes
    assert result.to_dict()["largest_gap"] < 0.05


def test_a_test_split_stays_and_keeps_its_groups_out_of_training(dataset):
    names = dataset.images["image"].to_list()
    tested = with_test(dataset, 21)  # the 22nd image is of the same clip as the 21st
    for options in ({}, {"ratios": "70/20/10"}, {"folds": 3}, {"split": "train"}):
        result = boxsift.split(tested, pixels=False, **options)
        assert (result.splits["test"], result.left_out) == (names[:21], [names[21]])
        assert sum(sizes(result).values()) == len(result.dataset()) == 299
    unlisted = boxsift.split(tested, pixels=False, where="split = 'train'")
    assert (list(unlisted.splits), unlisted.left_out) == (["train", "val"], [names[21]])
    for options in ({"resplit_test": True}, {"split": "train,test"}):
        assert sizes(boxsift.split(tested, pixels=False, **options)) == {"train": 240, "val": 60}


def test_the_old_splits_leak_is_counted(dataset):
    leaky = changed(dataset, split=pl.Series(["train", "val"] * 10 + ["val"] * 10 + [None] * 270))
    result = boxsift.split(leaky, pixels=False)
    assert result.to_dict()["before"] == {"groups": 10, "images": 10, "held_out": 20}
    assert "10 of 20 held-out images" in result.advice()[0]


def test_copies_stay_together_and_an_unreadable_image_with_its_group(dataset, tmp_path):
    small = dataset.filter(ROW < 40)
    (tmp_path / "images").mkdir()
    for row, image in enumerate(small.images["image"]):
        shutil.copy(small.paths()[row % 20], tmp_path / image)
    (tmp_path / small.images["image"][1]).write_bytes(b"broken")
    result = boxsift.split(replace(small, root=tmp_path), folds=3)
    parts = result.part_of.to_list()
    assert parts[:20] == parts[20:] and parts[0] == parts[1]
    assert result.grouped_by_pixels and "named group alone" in result.problems[0].message


def test_it_warns_of_unnamed_video_and_of_a_val_with_few_groups(album_of, film):
    frames = [frame for seed in range(5) for frame in film(seed, 4)]
    result = boxsift.split(album_of(frames).dataset)
    notes = next(table.note for table in result.tables() if table.title == "Notes")
    assert "--name-pattern" in notes and "val has only 1 group" in notes
    assert not boxsift.split(album_of(frames, group=sorted("abcde" * 4)).dataset).notes


def test_labels_alone_are_enough_and_it_says_so(dataset, tmp_path):
    result = boxsift.split(replace(dataset, root=tmp_path, boxes=dataset.boxes.clear()))
    assert sizes(result) == {"train": 240, "val": 60}
    assert not result.grouped_by_pixels and "are absent" in result.notes[0]


def test_large_groups_and_rare_classes_are_explained(dataset):
    boxes = dataset.boxes.with_columns(
        pl.when(ROW == 0).then(pl.lit("star")).otherwise("class").alias("class")
    )
    lumpy = changed(dataset, group=(ROW // 150).cast(str))
    lumpy = replace(lumpy, boxes=boxes, classes=(*dataset.classes, "star"))
    result = boxsift.split(lumpy, pixels=False)
    assert "only 2 groups, and the largest holds 50%" in result.notes[-1]
    assert result.advice()[-1].startswith("Add images of star, from more groups")


@pytest.mark.parametrize("to", ["coco", "yolo", "voc", "bdd", "hf", "parquet"])
def test_each_written_fold_is_a_dataset_and_the_images_are_stored_once(dataset, tmp_path, to):
    small = dataset.filter(ROW < 30)
    result = boxsift.split(small, folds=3, pixels=False, out=tmp_path / "out", to=to)
    for fold in ("fold1", "fold2", "fold3"):
        written = boxsift.load(tmp_path / "out" / fold)
        assert (written.format, written.boxes.height) == (to, small.boxes.height)
        assert sorted(written.images.filter(split="val")["original_image"]) == result.splits[fold]
    files = [path.stat() for path in (tmp_path / "out").rglob("*.jpg")]
    assert (len(files), len({file.st_ino for file in files})) == (90, 30)
    assert not {file.st_ino for file in files} & {path.stat().st_ino for path in small.paths()}


def test_a_disk_without_links_gets_copies(dataset, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    result = boxsift.split(dataset.filter(ROW < 10), folds=2, pixels=False, out=tmp_path)
    assert len(list(tmp_path.rglob("*.jpg"))) == 20 and "no hard links" in result.notes[-1]


def test_the_command_prints_json_and_writes_the_datasets_own_format(shapes, tmp_path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["split", str(shapes), "--no-pixels", "--no-images", "--json", "--out", str(tmp_path)])
    assert stopped.value.code == 0
    assert len(json.loads(capsys.readouterr().out)["splits"]["val"]) == 60
    written = boxsift.stats(tmp_path)
    assert (written.format, written.splits) == ("bdd", {"train": 240, "val": 60})


@pytest.mark.parametrize("ratios", ["80/20", "80:20", " 80%, 20% ", "0,8/0,2", "4/1", "80-20-0"])
def test_ratios_as_people_type_them(dataset, ratios):
    result = boxsift.split(dataset.filter(ROW < 20), ratios=ratios, pixels=False)
    assert sizes(result) == {"train": 16, "val": 4}


@pytest.mark.parametrize(
    "options, message",
    [
        *(
            ({"ratios": ratios}, "such as 80/20")
            for ratios in ("80", "80/30", "0/100", "25/25/25/25", "a/b", "", "nan/1", [120, -20])
        ),
        ({"folds": 1}, "from 2 to 100"),
        ({"folds": 5, "ratios": "80/20"}, "not both"),
        ({"to": "yolo"}, "--out"),
        ({"folds": 5, "where": "image_id < 8"}, "5 parts need 5 groups of images, and it has 4"),
        ({"where": "false"}, "has no images"),
    ],
)
def test_bad_options_say_what_is_allowed(dataset, options, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.split(dataset, pixels=False, **options)


def test_a_test_split_that_touches_everything_says_how_to_go_on(dataset):
    for hopeless in (with_test(dataset, 300), changed(with_test(dataset, 1), group=pl.lit("one"))):
        with pytest.raises(BoxsiftError, match="--resplit-test"):
            boxsift.split(hopeless, pixels=False)
