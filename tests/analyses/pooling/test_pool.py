from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import boxsift
from boxsift.dataset.pixels import read_pixels
from boxsift.formats.writers.job import IMAGE_FOLDERS

CAR, PERSON = ("car", 10, 10, 40, 40), ("person", 50, 10, 60, 40)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pool"


def test_the_vehicle_map_and_its_tables(source, out):
    sources = {
        "street": source("a", [[CAR, PERSON], [("Van", 1, 1, 30, 30)]], split=["train", "val"]),
        "drone": source("b", [[("OtherVehicle", 1, 1, 30, 30), ("bicycle", 2, 2, 9, 9)]]),
    }
    result = boxsift.pool(sources, out=out, map="vehicle")
    assert (result.classes, result.splits) == ({"vehicle": 3}, {"train": 2, "val": 1})
    assert (
        result.attributes == boxsift.stats(out).attributes == {"source": {"street": 2, "drone": 1}}
    )
    assert {each.name: each.became for each in result.mapping} == {
        **dict.fromkeys(["car", "Van", "OtherVehicle"], "vehicle"),
        **dict.fromkeys(["person", "bicycle"]),
    }
    street = result.to_dict()["sources"][0]
    assert (street["resolution"], street["categories"], street["instances"]) == ((100, 80), 3, 2)
    assert "Van 1 and car 1" in result._repr_html_()


@pytest.mark.parametrize("to", IMAGE_FOLDERS)
def test_a_class_that_a_source_never_labels_gives_no_negatives(source, out, tmp_path, to):
    sources = {"both": source("a", [[CAR, PERSON]]), "cars": source("b", [[("Car", *CAR[1:])]])}
    boxsift.pool(sources, out=out, to=to)
    exported = boxsift.convert(out, to="yolo", out=tmp_path / "yolo").out
    for folder in (out, exported):
        pool = boxsift.load(folder)
        assert pool.classes == ("car", "person") and pool.label_map["car"] == "car"
        assert pool.images["source", "unlabelled"].rows() == [("both", []), ("cars", ["person"])]
        assert pool.scoring_boxes().filter("ignore")["row", "label"].rows() == [(1, 1)]


def test_sources_share_no_name_group_or_type(source, out):
    first = source("a", [[CAR]] * 2, group=["clip"] * 2, altitude=[60, 70], source=["x", "y"])
    second = source("b", [[CAR]] * 2, group=["clip", None], altitude=["high", "low"])
    boxsift.pool({"a": first, "b": second}, out=out)
    images = boxsift.load(out).images
    assert images["image"].n_unique() == 4
    assert images["group", "altitude", "original_source"].rows() == [
        *(("a/clip", "60", "x"), ("a/clip", "70", "y")),
        *(("b/clip", "high", None), (None, "low", None)),
    ]


def test_ignore_regions_are_grey_but_objects_in_them_are_not(source, out):
    boxes = [CAR, (None, 30, 30, 60, 70, True), ("person", 70, 0, 100, 20, True)]
    boxsift.pool({"a": source("a", [boxes])}, out=out, map="vehicle")
    expected = np.zeros((80, 100))
    expected[30:70, 30:60] = 128
    expected[10:40, 10:40] = 255  # A crowd of people is plain background to a vehicle detector.
    assert np.array_equal(read_pixels(boxsift.load(out).paths()[0])[..., 1], expected)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_patches_show_their_boxes_and_stay_in_one_group(source, out, suffix):
    cars = [("car", x, y, x + 40, y + 24) for x in range(8, 1450, 112) for y in (16, 560, 880)]
    sources = {
        "air": source("a", [cars], size=(1500, 920), suffix=suffix),
        "web": source("b", [[("car", 100, 100, 900, 700)]], size=(1000, 800)),
    }
    result = boxsift.pool(sources, out=out)
    assert [each.sliced for each in result.sources] == [1, 0]
    patches = boxsift.load(out, where="source = 'air'")
    assert len(patches) >= 4 and patches.images["group"].unique().to_list() == [
        f"air/image/0000.{suffix}"
    ]
    for image_id, path in zip(patches.images["image_id"], patches.paths(), strict=True):
        white = read_pixels(path)[..., 0] > 128
        expected = np.zeros_like(white)
        for box in patches.boxes.filter(image_id=image_id).cast({pl.Float64: pl.Int32}).to_dicts():
            expected[box["y1"] : box["y2"], box["x1"] : box["x2"]] = True
        assert 600 <= len(white) <= 800 and np.array_equal(white, expected)


def moving(step, frames=60):
    return [[("car", number * step, 10, number * step + 30, 40)] for number in range(frames)]


@pytest.mark.parametrize(
    ("step", "format", "frames", "thin", "kept"),
    [
        (25, "uavdt", range(1, 61), "auto", 3),  # the labels say that it is video
        (25, "uavdt", range(1, 1201, 20), "auto", 60),  # sampled already
        (1, "yolo", None, "auto", 3),  # numbered files whose objects barely move
        (0, "yolo", None, "auto", 60),  # numbered photos of parts in a jig
        (25, "yolo", None, "auto", 60),  # numbered samples
        (1, "yolo", [*range(30), *range(100, 130)], "auto", 60),  # two short bursts
        (25, "yolo", None, "a", 3),
        (1, "yolo", None, "none", 60),
    ],
)
def test_only_consecutive_video_is_thinned(source, out, step, format, frames, thin, kept):
    columns = {"sequence": ["M01"] * 60, "frame": list(frames)} if frames else {}
    clip = source("a", moving(step), (2000, 80), format, draw=False, **columns)
    result = boxsift.pool({"a": clip}, out=out, thin=thin)
    assert (result.images, result.sources[0].thinned) == (kept, 60 - kept)
    if kept == 3:
        assert result.groups == 1
        assert boxsift.load(out).boxes["x1"].to_list() == [0, 20 * step, 40 * step]


def test_a_target_gets_the_pools_map(source, out):
    boxsift.pool({"a": source("a", [[CAR]])}, out=out, map="vehicle", to="yolo")
    target = source("t", [[("Lorry", 1, 1, 9, 9), PERSON, (None, 5, 5, 7, 7, True), CAR]])
    mapped = boxsift.apply_pool_map(target, out)
    assert mapped.classes == ("vehicle",)
    assert mapped.boxes["class"].to_list() == ["vehicle", None, "vehicle"]
    assert "'person'" in mapped.problems[0].message
    assert boxsift.apply_pool_map(mapped, out).boxes.equals(mapped.boxes)
    with pytest.raises(boxsift.BoxsiftError, match="no label map"):
        boxsift.apply_pool_map(target, target)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("../x", {}, "cannot name a source"),
        ("a", {"map": "animals"}, "no such file"),
        ("a", {"map": {"dog": "animal"}}, "the map keeps none of car"),
        ("a", {"slice": "b"}, "auto, all, none, or some of a"),
        ("a", {"patch_size": (800, 600)}, "smaller first"),
        ("a", {"overlap": 10}, "overlap"),
    ],
)
def test_bad_options(source, out, name, options, message):
    with pytest.raises(boxsift.BoxsiftError, match=message):
        boxsift.pool({name: source("a", [[CAR]])}, out=out, **options)
    assert not out.exists()


def test_six_real_sets(shared_data, out):
    folders = [folder for folder in (shared_data / "pool").iterdir() if folder.is_dir()]
    result = boxsift.pool({folder.name: folder for folder in folders}, out=out, map="vehicle")
    whole = {each.source: (each.aligned_images, each.instances) for each in result.sources}
    images, instances = whole.pop("aerial-cars")
    assert images > 122 and instances > 3597
    assert not any(each.thinned for each in result.sources)
    assert whole == {
        "topview-traffic": (626, 6552),
        "hituav-thermal": (300, 1513 + 23),
        "openimages-vehicles": (320, 604),
        "kitti-tiny": (75, 209 + 25 + 10),
        "coco-vehicles": (43, 137),  # 138 cars, trucks, motorcycles and buses, of which one crowd
    }
    assert "topview-traffic has 18 groups" in result.notes[0]


def test_flirs_cameras_are_separate_sources(source, out):
    flir = source("f", [[CAR, PERSON], [CAR]], format="flir", source=["thermal", "visible"])
    rules = {"flir": {"car": "auto"}, "*": "*"}
    result = boxsift.pool({"flir": flir}, out=out, map=rules, slice="flir", thin="flir-visible")
    assert result.classes == {"auto": 2, "person": 1}
    assert boxsift.load(out).images["source", "unlabelled"].rows() == [
        ("flir-thermal", []),
        ("flir-visible", ["person"]),
    ]


def test_a_pool_of_pools_keeps_their_sources_and_maps(source, out, tmp_path):
    inner = {"a": source("a", [[CAR]]), "b": source("b", [[("van", *CAR[1:])]])}
    roads = boxsift.pool(inner, out=tmp_path / "roads", map="vehicle").out
    result = boxsift.pool({"roads": roads, "c": source("c", [[PERSON]])}, out=out)
    assert result.attributes["source"] == {"roads-a": 1, "roads-b": 1, "c": 1}
    target = boxsift.apply_pool_map(source("t", [[("Lorry", 1, 1, 9, 9), PERSON]]), out)
    assert target.boxes["class"].to_list() == ["vehicle", "person"]
    with pytest.raises(boxsift.BoxsiftError, match="both give a source 'roads-a'"):
        boxsift.pool({"roads": roads, "roads-a": inner["a"]}, out=tmp_path / "other")


def test_tracked_objects_mean_video_however_fast_they_move(source, out):
    columns = {"sequence": ["0001"] * 60, "frame": list(range(60))}
    clip = source("a", moving(25), (2000, 80), "kitti", draw=False, **columns)
    tracked = replace(clip, boxes=clip.boxes.with_columns(track=pl.lit("1")))
    assert boxsift.pool({"a": tracked}, out=out).images == 3


def test_others_are_vehicles_only_among_vehicles(source, out):
    others = ("others", 1, 1, 9, 9)
    sources = {"road": source("a", [[CAR, others]]), "park": source("b", [[PERSON, others]])}
    mapping = boxsift.pool(sources, out=out, map="vehicle").mapping
    became = {each.source: each.became for each in mapping if each.name == "others"}
    assert became == {"road": "vehicle", "park": None}


def test_a_source_with_no_class_in_common_is_pointed_out(source, out):
    classes = {"a": "cell", "b": "Cell", "c": "cells", "d": "dust"}
    sources = {name: source(name, [[(kind, 1, 1, 9, 9)]]) for name, kind in classes.items()}
    notes = boxsift.pool(sources, out=out, map={"dust": None, "*": "*"}, patch_size=64).notes
    assert notes[0].startswith("c shares no class")
    assert notes[1].startswith("d has no box")


def test_drop_is_a_class_where_a_source_has_one(source, out):
    drops = source("a", [[("Drop", 1, 1, 9, 9), ("droplet", 1, 1, 9, 9), ("dust", 1, 1, 9, 9)]])
    result = boxsift.pool({"a": drops}, out=out, map={"droplet": "drop", "dust": "none"})
    assert result.classes == {"drop": 2}
