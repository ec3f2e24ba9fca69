from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import boxsift
from boxsift.analyses.auditing import similarity
from boxsift.analyses.auditing.duplicates import Thresholds, check_duplicates, check_with
from boxsift.analyses.auditing.findings import Duplicate, Leak
from boxsift.analyses.auditing.keeping import Evidence, Neighbours, settle
from boxsift.analyses.auditing.leaks import BY_PLACE
from boxsift.analyses.auditing.similarity import Similarity
from boxsift.errors import BoxsiftError
from boxsift.experiments.album import Album

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def found(album, kind=Duplicate, vectors=None, **limits):
    """Each finding's rule, and the places of its images."""
    alike = None if vectors is None else Similarity(np.array(vectors, np.float32), 1.0)
    return [
        (each.rule, [int(name[:3]) for name in each.images])
        for each in check_with(album, Thresholds(**limits), alike).findings
        if isinstance(each, kind)
    ]


def taken(*metres_and_seconds):
    """Columns for images along a meridian."""
    return {
        "latitude": [50 + metres / 111_195 for metres, _ in metres_and_seconds],
        "longitude": [8.0] * len(metres_and_seconds),
        "time": [NOON + timedelta(seconds=seconds) for _, seconds in metres_and_seconds],
    }


def at_cosine(cosine):
    return [[1, 0], [cosine, np.sqrt(1 - cosine**2)]]


def spoilt(picture):
    picture.info["quality"] = 30
    return picture


ALTERATIONS = {
    "saved again": spoilt,
    "resized": lambda picture: picture.resize((128, 128)),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "rotated by 7°": lambda picture: picture.rotate(7, Image.Resampling.BILINEAR),
    "cropped": lambda picture: picture.crop((20, 4, 232, 146)),
    "mirrored and cropped": lambda picture: ImageEnhance.Brightness(
        ImageOps.mirror(picture).crop((0, 12, 220, 160))
    ).enhance(0.7),
}


def test_altered_copies_are_found_and_described(album_of, photo):
    copies = [alter(photo(seed)) for seed, alter in enumerate(ALTERATIONS.values())]
    album = album_of([*map(photo, range(30)), *copies, photo(20)])
    findings = check_with(album, Thresholds(), None).findings
    assert [(each.images, each.rule, each.reason) for each in findings] == [
        *(
            ((f"{n:03}.jpg", f"{n + 30:03}.jpg"), "altered copy", f"{said} ({how}).")
            for said in ["2 images hold one picture"]
            for n, how in enumerate(ALTERATIONS)
        ),
        (("020.jpg", "037.jpg"), "identical file", "2 images hold one picture (the same bytes)."),
    ]


def test_a_padded_copy_is_found(album_of, photo):
    album = album_of([ImageOps.pad(photo(0), (256, 256), color="grey"), photo(0), photo(1)])
    assert found(album) == [("altered copy", [0, 1])]


def test_many_copies_of_two_kinds_are_one_set(album_of, photo):
    pictures = [photo(0) if place < 15 else photo(0).crop((25, 0, 240, 145)) for place in range(30)]
    for place, picture in enumerate(pictures):
        picture.info["quality"] = 65 + place
    assert found(album_of(pictures)) == [("altered copy", list(range(30)))]


def test_the_labelled_then_the_scored_then_the_larger_is_kept(album_of, photo):
    pictures = [photo(0).resize((150, 100)), photo(0), photo(0).resize((180, 120))]
    splits = ["train", "train", "val"]
    assert found(album_of(pictures))[0][1][0] == 1
    assert found(album_of(pictures, split=splits))[0][1][0] == 2
    assert found(album_of(pictures, [(0, 5, 5, 50, 50)], split=splits))[0][1][0] == 0


def test_dark_and_blank_frames_are_not_confused(album_of):
    random = np.random.default_rng(0)
    dark = [Image.fromarray(random.integers(0, 9, (160, 240, 3), np.uint8)) for _ in range(6)]
    for picture in dark[:3]:
        ImageDraw.Draw(picture).text((4, 146), "CAMERA 1   2024-05-01   12 C", "white")
    flat = [Image.new("RGB", (240, 160), (tone,) * 3) for tone in (0, 3, 250, 255)]
    album = album_of(dark + flat, group=["ride"] * 10)
    assert found(album, vectors=[[1, 0]] * 10) == []


def test_a_fixed_camera_is_not_one_duplicate(album_of, film):
    frames = film(1, 24)
    times = taken(*((0, 60 * place) for place in range(25)))
    album = album_of([*frames, ImageOps.mirror(frames[5])], group=["camera"] * 25, **times)
    assert found(album, vectors=[[1, 0]] * 25) == [("altered copy", [5, 24])]


@pytest.mark.parametrize("repeat", ["copies", "still frames"])
def test_a_second_audit_of_a_thinned_video_finds_nothing(album_of, film, repeat):
    """Twelve pictures of one view are a fixed camera, but the eight that differ are not."""
    frames = film(1, 8)
    frames += map(ImageOps.mirror if repeat == "copies" else spoilt, film(1, 4))
    limits = {} if repeat == "copies" else {"copy_change": 0}
    album = album_of(frames, group=["camera"] * 12)
    spare = {row for _, rows in found(album, vectors=[[1, 0]] * 12, **limits) for row in rows[1:]}
    left = Album(album.dataset.filter(~pl.col("image_id").is_in(spare)))
    assert found(left, vectors=[[1, 0]] * len(left), **limits) == []


def test_a_box_that_left_is_a_move_as_much_as_one_that_came(album_of, film):
    frames = [*film(1, 11), spoilt(film(1, 1)[0])]
    boxes = [(0, 5, 5, 50, 50), (0, 100, 100, 150, 150), (11, 5, 5, 50, 50)]
    options = {"vectors": [[1, 0]] * 12, "copy_change": 0}
    assert found(album_of(frames, boxes[::2]), **options) == [("near duplicate", [0, 11])]
    assert found(album_of(frames, boxes), **options) == []


def test_an_image_without_a_split_leaks_as_one_of_train(album_of, photo):
    album = album_of([photo(0), photo(0), photo(1)], split=[None, "val", None])
    assert found(album, Leak) == [("identical file", [1, 0])]


def test_objects_too_small_to_see_are_told_apart_by_their_boxes(album_of, photo):
    frames, boxes = [photo(0, (960, 640)) for _ in range(12)], []
    for place, frame in enumerate(frames):
        boxes.append((place, 100 + 60 * place, 300, 103 + 60 * place, 303))
        ImageDraw.Draw(frame).rectangle(boxes[-1][1:], "grey")
    assert found(album_of(frames))
    assert found(album_of(frames, boxes), vectors=[[1, 0]] * 12) == []


@pytest.mark.parametrize(
    "metres, seconds, is_one_ride, rule",
    [
        (0.9, 86_000, False, "same spot"),
        (1.1, 86_000, False, None),
        (0.9, 87_000, False, None),
        (990, 10, False, "same moment"),
        (1010, 10, False, None),
        (990, 11, False, None),
        (990, 600, True, "same stretch of a ride"),
        (990, 601, True, None),
        (1010, 600, True, None),
    ],
)
def test_rules_on_time_and_place(album_of, photo, metres, seconds, is_one_ride, rule):
    groups = ["a", "a" if is_one_ride else "b"]
    album = album_of([photo(0), photo(1)], group=groups, **taken((0, 0), (metres, seconds)))
    assert found(album) == ([(rule, [0, 1])] if rule else [])


@pytest.mark.parametrize(
    "cosine, brightness, is_one_ride, is_one_view, rule",
    [
        (0.981, 1, False, True, "near duplicate"),
        (0.979, 1, False, True, None),
        (0.999, 1, False, False, None),
        (0.941, 1, True, False, "alike within a ride"),
        (0.939, 1, True, False, None),
        (0.949, 0.35, True, False, None),
        (0.951, 0.35, True, False, "alike within a ride"),
    ],
)
def test_rules_on_looks(album_of, film, cosine, brightness, is_one_ride, is_one_view, rule):
    frames = film(0, 2) if is_one_view else film(0, 1) + film(1, 1)
    frames = [ImageEnhance.Brightness(frame).enhance(brightness) for frame in frames]
    album = album_of(frames, group=["a", "a" if is_one_ride else "b"])
    assert found(album, vectors=at_cosine(cosine)) == ([(rule, [0, 1])] if rule else [])


def test_a_drive_is_thinned_and_thresholds_are_adjustable(album_of, photo):
    album = album_of(map(photo, range(9)), **taken(*((40 * n, 4 * n) for n in range(9))))
    assert [rows for _, rows in found(album)] == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert [rows for _, rows in found(album, same_moment_seconds=np.inf)] == [list(range(9))]
    assert found(album, same_moment_metres=0) == []
    with pytest.raises(BoxsiftError, match="similarity is nan"):
        Thresholds(similarity=np.nan)


def test_copies_of_a_dependent_frame_go_with_it(album_of, photo):
    pictures = [photo(0), photo(1), photo(0), photo(1)]
    album = album_of(pictures, **taken((0, 0), (50, 5), (9e4, 9e5), (2e5, 9e5)))
    assert found(album) == [
        ("identical file", [0, 2]),
        ("identical file", [1, 3]),
        ("same moment", [0, 1, 3]),
    ]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=25))
def test_each_removed_is_near_its_keeper_and_no_two_kept_are_near(places):
    def are_near(one, other):
        return abs(places[one] - places[other]) <= 3

    def judge(keeper, rows):
        return [Evidence("", "", 1) if are_near(keeper, row) else None for row in rows]

    rows = range(len(places))
    pairs = np.array([pair for pair in combinations(rows, 2) if are_near(*pair)])
    removals = settle(rows, Neighbours(pairs), judge)
    assert all(are_near(row, of) and of not in removals for row, (of, _) in removals.items())
    assert not any(are_near(*pair) for pair in combinations(set(rows) - set(removals), 2))


def test_each_leak_says_what_revealed_it(album_of, photo, film):
    pictures = [*film(0, 3), *map(photo, range(1, 9)), photo(8), *film(20, 2), *film(21, 2)]
    places = [(n * 5000, n * 5000) for n in range(16)]
    places[5:9] = [(25_000 + 10 * n, 25_000 + 8 * n) for n in range(4)]
    album = album_of(
        pictures,
        split=[{"t": "train", "v": "val", "-": None}[each] for each in "ttvtvttvvttvttt-"],
        group=[None] * 3 + ["ride"] * 2 + [None] * 11,
        **taken(*places),
    )
    assert found(album, Leak) == [
        ("identical file", [11, 10]),
        ("same moment", [7, 6, 8]),
        ("shared group (metadata)", [3, 4]),
        ("shared clip (pixels)", [0, 1, 2]),
    ]
    assert ("identical file", [11, 10]) in found(album)
    splits = ["val", "test", "test", "val", "train"]
    drive = album_of(map(photo, range(5)), split=splits, **taken(*((0, 8 * n) for n in range(5))))
    assert found(drive, Leak, same_spot_seconds=0)[-1] == (BY_PLACE, [0, 1, 2, 3, 4])


def test_one_recording_leaks_if_shuffled_but_not_if_cut_by_time(album_of, film):
    frames, numbers = film(0, 60), list(range(60))
    by_time = ["train"] * 47 + ["val"] * 13
    assert found(album_of(frames, frame=numbers, split=by_time), Leak) == []
    shuffled = np.random.default_rng(0).permutation(by_time).tolist()
    ((rule, _),) = found(album_of(frames, frame=numbers, split=shuffled), Leak)
    assert rule == "shared clip (pixels)"


def test_it_says_what_could_not_run(album_of, photo, monkeypatch):
    def offline(*_, **__):
        raise BoxsiftError("Cannot load the backbone.")

    monkeypatch.setattr(similarity, "embeddings", offline)
    album = album_of([photo(0)])
    checked = check_duplicates(album, Thresholds(), backbone=None, device=None)
    assert checked.ran == {"copies": "1 image"} and not checked.findings
    assert checked.skipped["similar images"] == "Cannot load the backbone."
    assert "latitude" in checked.skipped["images close in time and place"]
    assert "two splits" in checked.skipped["leaks"]
    with pytest.raises(BoxsiftError):
        check_duplicates(album, Thresholds(), backbone="mine", device=None)


def test_cosines_are_scaled_for_another_backbone(album_of, photo, monkeypatch):
    vectors = np.c_[np.eye(3) * np.sqrt(0.56), np.full(3, np.sqrt(0.44))].astype(np.float32)
    monkeypatch.setattr(similarity, "embeddings", lambda *_, **__: vectors)
    album = album_of(map(photo, range(3)))
    assert Similarity.of(album, None, None).threshold(0.98) == pytest.approx(0.98, abs=1e-4)
    assert Similarity.of(album, "other", None).threshold(0.98) == pytest.approx(0.96, abs=1e-4)


@pytest.mark.parametrize("rule", ["shared clip (file names)", "shared clip (pixels)"])
def test_real_clips_and_their_mirrored_frames(shared_data, rule):
    dataset = boxsift.load(shared_data / "pool" / "topview-traffic")
    clip = dict(dataset.images.select("image", "group").iter_rows())
    if "pixels" in rule:
        bare = dataset.images.drop("sequence").with_columns(group=pl.lit(None, pl.String))
        dataset = replace(dataset, images=bare)
    findings = check_with(Album(dataset), Thresholds(), None).findings
    leaks = [each for each in findings if isinstance(each, Leak)]
    clips = [{clip[image] for image in leak.images} for leak in leaks]
    assert {leak.rule for leak in leaks} == {rule}
    assert max(map(len, clips)) == 1 and len(set.union(*clips)) == 18
    sets = [each.images for each in findings if isinstance(each, Duplicate)]
    frames = Counter((len(each), len({name.split(".rf.")[0] for name in each})) for each in sets)
    assert frames == {(2, 1): 174}


def test_real_identical_files(shared_data):
    album = Album(boxsift.load(shared_data / "pool" / "openimages-vehicles"))
    findings = check_with(album, Thresholds(), None).findings
    assert Counter((each.rule, len(each.images)) for each in findings) == {
        ("identical file", 2): 20
    }
