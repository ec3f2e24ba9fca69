import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift.analyses.targets import TARGET_IMAGE, held_apart, in_target, problems_of, with_target
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album


@pytest.fixture(scope="module")
def whole(shapes):
    dataset = boxsift.load(shapes).filter(pl.int_range(pl.len()) < 60)
    names = pl.format("g{}", pl.int_range(pl.len()) // 5)
    return replace(dataset, images=dataset.images.with_columns(group=names))


def rows(dataset, start, end):
    return dataset.filter(pl.int_range(pl.len()).is_between(start, end, closed="left"))


def elsewhere(dataset, folder):
    for path, name in zip(dataset.paths(), dataset.images["image"], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)
    return replace(dataset, root=folder)


def renamed(dataset, rename):
    names = {name: rename(name) for name in dataset.classes}
    boxes = dataset.boxes.with_columns(pl.col("class").replace(names))
    return replace(dataset, boxes=boxes, classes=tuple(names.values()))


def test_the_target_follows_with_its_own_files_and_boxes(whole, tmp_path):
    pool, target = rows(whole, 0, 42), elsewhere(rows(whole, 42, 60), tmp_path)
    joined, ids = with_target(pool, renamed(target, str.upper))
    assert joined.paths() == pool.paths() + target.paths()
    assert in_target(joined, ids).tolist() == [False] * 42 + [True] * 18
    assert joined.images[TARGET_IMAGE].drop_nulls().equals(target.images["image"])
    assert joined.boxes["class"].equals(whole.boxes["class"])
    assert joined.images["group"][41] != joined.images["group"][42]
    assert joined.images["image_id"].is_sorted()


def test_classes_go_through_the_pools_map(whole):
    pool = replace(whole, label_map={"van": whole.classes[0]})
    target = renamed(whole, lambda name: "Van" if name == whole.classes[1] else f"odd {name}")
    joined, ids = with_target(pool, target)
    own = joined.boxes.filter(pl.col("image_id").is_in(ids.implode()))
    assert own["class"].to_list() == [whole.classes[0]] * (target.boxes["class"] == "Van").sum()
    assert any("matches no class" in problem.message for problem in joined.problems)


def test_no_class_in_common_and_no_images_are_explained(whole):
    with pytest.raises(BoxsiftError, match=r"No class of the target .*odd"):
        with_target(whole, renamed(whole, lambda name: f"odd {name}"))
    with pytest.raises(BoxsiftError, match="is empty"):
        with_target(whole, rows(whole, 0, 0))


def test_a_folder_of_images_is_a_target(whole, tmp_path):
    elsewhere(rows(whole, 50, 60), tmp_path)
    joined, ids = with_target(rows(whole, 0, 50), tmp_path)
    assert len(ids) == 10
    assert joined.boxes.height == rows(whole, 0, 50).boxes.height


def test_an_unreadable_image_is_named_from_the_targets_root(whole, tmp_path):
    target = elsewhere(rows(whole, 50, 60), tmp_path)
    target.paths()[0].write_bytes(b"")
    joined, _ = with_target(rows(whole, 0, 50), target)
    assert (
        problems_of(Album(joined).dataset, target)[-1].file
        == f"target: {target.images[0, 'image']}"
    )


def test_a_cache_inside_the_target_is_refused(whole, tmp_path, empty_cache):
    with pytest.raises(BoxsiftError, match="writes nothing inside"):
        with_target(whole, replace(whole, root=tmp_path))


def test_the_targets_test_split_is_left_alone_unless_it_is_all(whole):
    split = pl.when(pl.int_range(pl.len()) < 20).then(pl.lit("test")).otherwise(pl.lit("val"))
    target = replace(whole, images=whole.images.with_columns(split=split))
    assert len(with_target(whole, target)[1]) == 40
    assert len(with_target(whole, rows(target, 0, 20))[1]) == 20


@pytest.mark.parametrize("start", [0, 30, 42])
def test_no_group_or_copy_stays_on_both_sides(whole, tmp_path, start):
    target = rows(whole, start, 60)
    joined, ids = with_target(rows(whole, 0, 42), target if start else elsewhere(target, tmp_path))
    album = Album(joined)
    sides = held_apart(album, ids)
    original = np.r_[0:42, start:60] // 5
    assert not set(original[sides.pool]) & set(original[sides.target])
    assert len(sides.pool) >= 20
    assert len(sides.target) >= 15
    assert "leak" in sides.notes[0]
