from collections import Counter
from itertools import chain
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift.analyses.auditing.findings import Duplicate, Leak, Relabel, WrongBox
from boxsift.analyses.cleaning.cleaned import clean
from boxsift.analyses.cleaning.decisions import Decision
from boxsift.dataset.building import build_dataset

SAID = {"rule": "rule", "reason": "Because.", "confidence": 0.9}
CAR = (10.0, 10.0, 30.0, 30.0)


def dataset(names, boxes=(), format="coco", extra=None, **columns):
    """A name starts with its split."""
    images = {"image": names, "split": [name.split("/")[0] for name in names], **columns}
    sizes = {"width": [100] * len(names), "height": [80] * len(names)}
    table = pl.DataFrame(boxes, ["image", "class", "x1", "y1", "x2", "y2"], orient="row")
    table = table.with_columns(extra=pl.lit(extra, pl.String))
    attributes = [name for name in columns if name != "group"]
    return build_dataset(
        Path("x"), format, images | sizes, table, classes=["car", "bus"], attributes=attributes
    )


def copies(*images, keep=None, state="accepted"):
    return Decision(state, Duplicate(images=images, **SAID), keep)


def leak(*images, home=None, state="accepted"):
    splits = tuple(name.split("/")[0] for name in images)
    return Decision(state, Leak(images=images, splits=splits, **SAID), home)


def box(fault, old, new, old_class="car", new_class="car", choice=None):
    classes = {"old_class": old and old_class, "new_class": new and new_class}
    finding = WrongBox(image="train/a", fault=fault, old=old, new=new, **classes, **SAID)
    return Decision("accepted", finding, choice)


def splits(cleaned):
    return dict(cleaned.dataset.images.select("image", "split").rows())


def boxes(cleaned):
    return cleaned.dataset.boxes.select("class", "x1", "y1", "x2", "y2").rows()


def clips(count, **sizes):
    return [
        [f"{split}/{clip}-{frame}" for split, size in sizes.items() for frame in range(size)]
        for clip in range(count)
    ]


def test_only_accepted_findings_change_anything():
    data = dataset(["train/a", "train/b", "train/c", "val/d", "val/e"])
    waiting = [
        copies("train/a", "train/b", state="open"),
        leak("train/c", "val/d", state="rejected"),
    ]
    cleaned = clean(data, waiting)
    assert cleaned.dataset.images.equals(data.images) and cleaned.changes == []


@pytest.mark.parametrize(
    ("decisions", "left"),
    [
        ([("abc", None)], "a"),
        ([("abc", "c")], "c"),
        ([("ab", None), ("ba", None)], "ac"),
        ([("ab", None), ("bc", None), ("ca", None)], "ac"),
        ([("bc", None), ("abc", None)], "a"),
        ([("ab", None), ("bc", "b")], "b"),
        ([("ab", "a"), ("abc", "b")], "ab"),
    ],
)
def test_which_copies_stay(decisions, left):
    made = [
        copies(*(f"train/{name}" for name in names), keep=keep and f"train/{keep}")
        for names, keep in decisions
    ]
    cleaned = clean(dataset(["train/a", "train/b", "train/c"]), made)
    assert list(splits(cleaned)) == [f"train/{name}" for name in left]


@pytest.mark.parametrize("first", [0, 1])
def test_a_split_that_is_a_copy_of_another_is_not_emptied(first):
    pairs = clips(10, train=1, val=1)
    data = dataset([name for pair in pairs for name in pair])
    cleaned = clean(data, [copies(pair[first], pair[1 - first]) for pair in pairs])
    assert Counter(splits(cleaned).values()) == {"train": 5, "val": 5}


def test_clips_that_are_all_in_both_splits_are_shared_out_in_the_old_proportion():
    sets = clips(18, train=30, val=6)
    cleaned = clean(dataset([*chain(*sets)]), [leak(*images) for images in sets])
    now = splits(cleaned)
    assert Counter(now.values()) == {"train": 540, "val": 108}
    assert all(len({now[image] for image in images}) == 1 for images in sets)
    assert Counter(change.new for change in cleaned.changes) == {"val": 3 * 30, "train": 15 * 6}


def test_a_test_split_stays_as_it_is_where_that_costs_little():
    data = dataset(["train/a", "train/b", "train/c", "val/d", "val/e", "test/f", "test/g"])
    cleaned = clean(data, [leak("train/a", "val/d", "test/f")])
    assert list(splits(cleaned)) == ["train/b", "train/c", "val/e", "test/f", "test/g"]
    assert not any("test split changed" in note for note in cleaned.notes)


def test_clips_in_all_three_splits_leave_each_split_some():
    sets = clips(20, train=7, val=2, test=1)
    cleaned = clean(dataset([*chain(*sets)]), [leak(*images) for images in sets])
    assert Counter(splits(cleaned).values()) == {"train": 126, "val": 36, "test": 20}
    assert any("test split changed" in note for note in cleaned.notes)


def test_val_keeps_its_share_of_what_a_fixed_test_split_leaves():
    tested = [*(f"train/t{n}" for n in range(20)), *(f"test/t{n}" for n in range(50))]
    sets = [tested, *clips(10, train=3, val=1)]
    cleaned = clean(dataset(list(chain(*sets))), [leak(*each) for each in sets])
    assert Counter(splits(cleaned).values()) == {"test": 50, "train": 32, "val": 8}


def test_one_clip_cannot_be_parted_and_that_is_said():
    [images] = clips(1, train=8, val=2)
    cleaned = clean(dataset(images), [leak(*images)])
    assert (cleaned.unmended, cleaned.changes) == (1, [])
    assert "without emptying a split" in cleaned.notes[0]


def test_a_moved_image_takes_its_group_and_its_copies_along():
    names = ["train/a", "train/b", "train/c", "train/d", "val/e"]
    data = dataset(names, group=["g", "g", None, None, None])
    decisions = [leak("train/a", "val/e", home="val"), copies("train/b", "train/c", state="open")]
    assert list(splits(clean(data, decisions)).values()) == ["val", "val", "val", "train", "val"]


def test_a_leak_and_a_duplicate_together_do_not_take_both_copies():
    names = ["train/a", "train/b", "train/c", "test/a", "test/d", "test/e"]
    decisions = [copies("train/a", "test/a"), leak("train/a", "test/a", "test/d")]
    assert list(splits(clean(dataset(names), decisions))) == names[1:]


[NAMES] = clips(1, train=6, val=3, test=3)
SETS = st.lists(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True), max_size=5)


@settings(max_examples=150)
@given(SETS, SETS, st.randoms(use_true_random=True))
def test_any_decisions_keep_the_promises(alike, leaking, random):
    random.seed(repr((alike, leaking)))
    decisions = [copies(*each, keep=random.choice([None, None, *each])) for each in alike]
    for each in leaking:
        decisions.append(leak(*each, home=random.choice([None, None, each[0].split("/")[0]])))
    cleaned = clean(dataset(NAMES), decisions)
    now = splits(cleaned)
    assert set(now.values()) == {"train", "val", "test"}
    assert all(split == "test" for image, split in now.items() if image.startswith("test"))
    changed = {image for image in NAMES if now.get(image) != image.split("/")[0]}
    assert sorted(change.image for change in cleaned.changes) == sorted(changed)
    if not cleaned.unmended:
        assert all(len({now[image] for image in each if image in now}) <= 1 for each in leaking)
    if not leaking:
        for change in cleaned.changes:
            kept = change.new.removeprefix("kept: ")
            assert kept in now


def test_labels_keep_their_type():
    data = dataset(["train/a", "train/b", "train/c"], sky=["sun", "sun", "fog"], lanes=[1, 2, 2])

    def label(image, attribute, new, choice=None):
        finding = Relabel(image=image, attribute=attribute, old="x", new=new, **SAID)
        return Decision("accepted", finding, choice)

    decisions = [label("train/a", "sky", "fog", "hail"), label("train/b", "sky", None)]
    cleaned = clean(data, [*decisions, label("train/c", "lanes", "1")])
    rows = cleaned.dataset.images.select("sky", "lanes").rows()
    assert rows == [("hail", 1), (None, 2), ("fog", 1)]
    assert [each.change for each in cleaned.changes] == [
        "label changed", "label cleared", "label changed"
    ]  # fmt: skip


def test_boxes_are_moved_reclassed_and_added_inside_the_image():
    data = dataset(["train/a", "train/b"], [("train/a", "car", *CAR), ("train/b", "car", *CAR)])
    decisions = [
        box("misplaced", CAR, (12, 12, 42, 32)),
        box("wrong class", CAR, CAR, new_class="bus"),
        box("missing", None, (90, 60, 120, 70), choice="bus"),
    ]
    cleaned = clean(data, decisions)
    assert boxes(cleaned) == [("bus", 12, 12, 42, 32), ("bus", 90, 60, 100, 70), ("car", *CAR)]
    assert cleaned.dataset.boxes["area"].to_list() == [600, 100, 400]
    assert [(each.change, each.new) for each in cleaned.changes] == [
        ("box moved", "car [12.0, 12.0, 42.0, 32.0]"),
        ("box reclassed", "bus [12.0, 12.0, 42.0, 32.0]"),
        ("box added", "bus [90.0, 60.0, 100.0, 70.0]"),
    ]


@pytest.mark.parametrize("accepted", [2, 3])
def test_the_last_copy_of_a_repeated_box_stays(accepted):
    data = dataset(["train/a"], [("train/a", "car", *CAR)] * 3)
    assert boxes(clean(data, [box("repeated", CAR, None)] * accepted)) == [("car", *CAR)]


@pytest.mark.parametrize(("format", "kept"), [("yolo", False), ("coco", True)])
def test_a_polygon_cannot_undo_a_move(format, kept):
    data = dataset(["train/a"], [("train/a", "car", *CAR)], format, '{"fields": "0 0 1 0 1 1"}')
    cleaned = clean(data, [box("misplaced", CAR, (12, 12, 42, 32))])
    assert bool(cleaned.dataset.boxes["extra"][0]) == kept
