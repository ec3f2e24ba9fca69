"""Files that are well-formed but could be scored against the wrong images or classes."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import boxsift
from boxsift import BoxsiftError
from boxsift.analyses.alignment import align
from boxsift.dataset.building import build_dataset
from boxsift.formats.detections import read_detections

CLASSES = ("car", "bus", "bike")


def bbox(row):
    """No two images have their box in the same place."""
    return [200 + 30 * row, 100, 20, 20]


def dataset(names=None, ids=None, class_ids=(0, 1, 2), classes=CLASSES):
    """Twelve train images, then six val images, with one box each."""
    splits = ["train"] * 12 + ["val"] * 6
    names = names or [f"photo{row}.jpg" for row in range(18)]
    images = {
        "image": [f"{split}/{name}" for split, name in zip(splits, names, strict=True)],
        "split": splits,
        "coco_id": [str(id_) for id_ in ids or range(1, 19)],
    }
    boxes = [
        {"image_id": row, "class": CLASSES[row % 3], "x1": x, "y1": y, "x2": x + w, "y2": y + h}
        for row, (x, y, w, h) in enumerate(map(bbox, range(18)))
    ]
    return build_dataset(
        Path("data"), "test", images, pl.DataFrame(boxes), classes=classes, class_ids=class_ids
    )


def perfect(rows=range(18), image=lambda row: row + 1, label=lambda label: label, box=bbox):
    return [
        {"image_id": image(row), "category_id": label(row % 3), "bbox": box(row), "score": 0.9}
        for row in rows
    ]


@pytest.fixture
def save(tmp_path):
    def save_results(results):
        (tmp_path / "results.json").write_text(json.dumps(results))
        return tmp_path / "results.json"

    return save_results


def notes(result):
    return " | ".join(problem.message for problem in result.problems)


@pytest.mark.parametrize(
    "image",
    [
        lambda row: row + 1,
        lambda row: str(row + 1),
        lambda row: row + 1.0,
        lambda row: f"photo{row}",
        lambda row: f"Photo{row}.JPG",
        lambda row: f"photo{row}.png",
        lambda row: f"/mnt/data/photo{row}.jpg",
        lambda row: f"C:\\data\\photo{row}.jpg",
    ],
)
def test_images_by_id_name_path_or_stem(save, image):
    result = boxsift.evaluate(dataset(), save(perfect(reversed(range(18)), image)))
    assert (result.ap, result.images, result.problems) == (1, 18, ())


def test_stems_with_dots(save):
    data = dataset([f"clip.rf.{row}.jpg" for row in range(18)])
    assert boxsift.evaluate(data, save(perfect(image=lambda row: f"clip.rf.{row}"))).ap == 1


@pytest.mark.parametrize("stem", [lambda row: row, lambda row: 18 - row, lambda row: row + 500])
def test_numbers_are_ids_or_stems_whichever_fit(save, stem):
    data = dataset([f"{stem(row):06}.jpg" for row in range(18)])
    assert boxsift.evaluate(data, save(perfect(image=stem))).ap == 1
    assert boxsift.evaluate(data, save(perfect())).ap == 1


def test_only_the_covered_split_is_scored(save):
    result = boxsift.evaluate(dataset(), save(perfect(range(12, 18))))
    assert (result.ap, result.images, result.splits) == (1, 6, ("val",))
    assert notes(result) == "no detections for train: only val scored"


def test_images_without_detections_count_as_missed(save):
    result = boxsift.evaluate(dataset(), save(perfect(range(12, 15))))
    assert result.ar100 == 0.5
    assert "3 images of 6 without detections" in notes(result)


def test_detections_outside_the_choice_are_left_out(save):
    result = boxsift.evaluate(dataset(), save(perfect()), split="val")
    assert (result.ap, result.detections) == (1, 6)
    assert notes(result) == "12 detections on images not scored: left out (1, 2, 3, ...)"


def test_detections_for_another_split_are_refused(save):
    with pytest.raises(BoxsiftError, match="are for val, but the chosen images are in train"):
        boxsift.evaluate(dataset(), save(perfect(range(12, 18))), split="train")


def test_ids_that_repeat_across_splits(save):
    data = dataset(ids=[*range(12), *range(6)])
    for_val = save(perfect(range(12, 18), lambda row: row - 12))
    with pytest.raises(BoxsiftError, match="--split train or --split val"):
        boxsift.evaluate(data, for_val)
    assert boxsift.evaluate(data, for_val, split="val").ap == 1
    for_train = save(perfect(range(12), lambda row: row))
    result = boxsift.evaluate(data, for_train)
    assert (result.ap, result.splits) == (1, ("train",))
    with pytest.raises(BoxsiftError, match="are for train"):
        boxsift.evaluate(data, for_train, split="val")


def test_folders_tell_equal_names_apart(save):
    data = dataset([f"{row % 12}.jpg" for row in range(18)])
    results = perfect(range(12, 18), lambda row: f"/somewhere/val/{row % 12}.jpg")
    result = boxsift.evaluate(data, save(results))
    assert (result.ap, result.splits) == (1, ("val",))


def test_an_unknown_id_is_refused_unless_the_dataset_may_be_a_subset(save):
    file, data = read_detections(save(perfect(image=lambda row: row))), dataset()
    with pytest.raises(BoxsiftError, match=r"1 image of its 18 not found in data \(0\)"):
        align(file, data, data, is_whole=True)
    subset = data.filter(pl.col("split") == "val")
    result = boxsift.evaluate(subset, save(perfect()))
    assert result.ap == 1
    assert "12 detections on images that the dataset lacks" in notes(result)


def test_no_known_image_is_refused(save):
    with pytest.raises(BoxsiftError, match="18 images of its 18 not found"):
        boxsift.evaluate(dataset(), save(perfect(image=lambda row: f"other{row}")))


@pytest.mark.parametrize("label", [CLASSES.__getitem__, str, lambda n: CLASSES[n].upper()])
def test_classes_by_name_or_id(save, label):
    assert boxsift.evaluate(dataset(), save(perfect(label=label))).ap == 1


@pytest.mark.parametrize(
    ("class_ids", "first", "note"),
    [
        ((1, 2, 9), 1, "from 1"),
        ((0, 1, 2), 1, "from 1"),
        ((1, 2, 3), 0, "from 0"),
        ((4, 7, 9), 0, "from 0"),
    ],
)
def test_a_numbering_that_alone_explains_every_id_is_used(save, class_ids, first, note):
    result = boxsift.evaluate(dataset(class_ids=class_ids), save(perfect(label=first.__add__)))
    assert result.ap == 1
    assert note in notes(result)


def test_cocos_ids_for_eighty_classes_counted_from_zero(save):
    classes = ["car", *map(str, range(100, 177)), "bus", "bike"]
    data = dataset(class_ids=range(80), classes=classes)
    assert boxsift.evaluate(data, save(perfect(label=[1, 89, 90].__getitem__))).ap == 1


def test_valid_ids_that_are_off_by_one_need_a_word_from_the_user(save):
    data = dataset(class_ids=range(4), classes=[*CLASSES, "tram"])
    results = save(perfect(label=lambda label: label + 1))
    with pytest.raises(BoxsiftError, match="--class-ids from-1 or --class-ids dataset"):
        boxsift.evaluate(data, results)
    assert boxsift.evaluate(data, results, class_ids="from-1").ap == 1
    assert boxsift.evaluate(data, results, class_ids="dataset").ap == 0
    with pytest.raises(BoxsiftError, match="use one of"):
        boxsift.evaluate(data, results, class_ids="yolo")


def test_a_class_that_the_dataset_lacks_is_left_out(save):
    result = boxsift.evaluate(dataset(), save(perfect() + perfect([0, 1], label=lambda _: 3)))
    assert result.ap == 1
    assert notes(result) == "2 detections of classes the dataset lacks: left out (3)"
    with pytest.raises(BoxsiftError, match=r"none of its classes \(dog\)"):
        boxsift.evaluate(dataset(), save(perfect(label=lambda _: "dog")))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "two corners"),
        (lambda x, y, w, h: [x + w / 2, y + h / 2, w, h], "a centre"),
        (lambda *numbers: [number / 1000 for number in numbers], "fractions"),
    ],
)
def test_boxes_in_another_layout_are_refused(save, layout, message):
    with pytest.raises(BoxsiftError, match=message):
        boxsift.evaluate(dataset(), save(perfect(box=lambda row: layout(*bbox(row)))))


def test_images_whose_size_is_a_guess_are_not_scored(save):
    data, results = dataset(), save(perfect())

    def assuming(condition):
        return replace(data, images=data.images.with_columns(size_assumed=condition))

    result = boxsift.evaluate(assuming(pl.col("image_id") == 0), results)
    assert (result.ap, result.images) == (1, 17)
    assert "1 image of unknown size: not scored (train/photo0.jpg)" in notes(result)
    with pytest.raises(BoxsiftError, match="Put the images with the labels"):
        boxsift.evaluate(assuming(True), results)


def test_negative_sides_are_counted(save):
    result = boxsift.evaluate(
        dataset(), save(perfect() + perfect([0], box=lambda _: [9, 9, -3, 4]))
    )
    assert "1 detection with a negative side" in notes(result)


def test_empty_results_score_zero(save):
    result = boxsift.evaluate(dataset(), save([]))
    assert (result.ap, result.ar100, result.ap_large, result.images) == (0, 0, None, 18)


def test_a_dataset_without_boxes_is_refused(save):
    data = dataset()
    with pytest.raises(BoxsiftError, match="no labelled boxes"):
        boxsift.evaluate(replace(data, boxes=data.boxes.clear()), save(perfect()))
