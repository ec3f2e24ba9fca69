import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageOps

import boxsift
from boxsift.experiments.album import Album
from boxsift.statistics.components import members
from boxsift.vision.copies.links import SAME_VIEW

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def joined(album):
    return [rows.tolist() for rows in members(album.groups) if len(rows) > 1]


def test_clips_and_copies_are_seen_in_the_pixels(album_of, photo, film):
    wide = photo(3, (400, 160))
    pan = [wide.crop((x, 0, x + 240, 160)) for x in range(0, 160, 32)]
    others = [photo(seed) for seed in range(10, 30)]
    album = album_of([*film(1, 12), *pan, *others, ImageOps.mirror(others[0])])
    assert joined(album) == [list(range(12)), list(range(12, 17)), [17, 37]]


def test_a_stray_frame_joins_its_video_but_only_among_videos(album_of, photo, film):
    y, x = np.indices((160, 240))
    bent = (x + 9 * np.sin(y / 14)).round().astype(int).clip(0, 239)  # as by parallax
    stray = Image.fromarray(np.asarray(photo(1))[y, bent])
    videos = [frame for seed in (1, 2, 3) for frame in film(seed, 12)]
    album = album_of([*videos, stray, *map(photo, range(10, 30))])
    links = album.pictures.links
    assert 36 not in album.pictures.rows[links.pairs[links.view >= SAME_VIEW]]
    assert joined(album) == [[*range(12), 36], list(range(12, 24)), list(range(24, 36))]
    assert 36 not in joined(album_of([*videos, stray, *map(photo, range(10, 50))]))[0]


def test_stated_groups_are_joined_and_never_cut(album_of, photo, film):
    pictures = [*film(1, 2), *map(photo, range(10, 28))]
    album = album_of(pictures, group=["a", "b"] * 2 + [None] * 16)
    assert joined(album) == [[0, 1, 2, 3]]
    assert joined(album_of(pictures, group=["a"] * 18 + [None] * 2)) == [list(range(18))]


def test_time_and_place_join_a_ride(album_of, photo):
    seconds = [0, 8, 16, 500, 900, 2000]
    album = album_of(
        map(photo, range(6)),
        time=[NOON + timedelta(seconds=each) for each in seconds],
        latitude=[50.0, 50.001, 50.002, 51, 51, 52],
        longitude=[8.0] * 6,
    )
    assert joined(album) == [[0, 1, 2], [3, 4]]


def test_one_fixed_camera_is_cut_at_its_pauses(album_of, film):
    frames = film(1, 99)
    minutes = np.random.default_rng(0).permutation(100)
    times = [NOON + timedelta(minutes=int(each + each // 5 * 60)) for each in minutes]
    groups = album_of([*frames, film(1, 100)[-1]], time=times).groups
    assert len(set(groups)) == len(set(zip(groups, minutes // 5, strict=True))) == 20


def test_one_fixed_camera_without_times_can_be_split_and_copies_stay_together(album_of, film):
    frames = film(1, 80)
    groups = album_of([*frames, ImageOps.mirror(frames[7]), frames[9]]).groups
    assert np.bincount(groups).max() <= 9
    assert groups[7] == groups[80] and groups[9] == groups[81]


def test_numbered_frames_of_one_video_are_cut_in_their_order(album_of, photo):
    wide = photo(3, (840, 160))
    groups = album_of(wide.crop((x, 0, x + 240, 160)) for x in range(0, 600, 6)).groups
    assert groups.tolist() == (np.arange(100) // 5).tolist()


def test_black_frames_do_not_join_every_clip(album_of, film):
    black = Image.new("RGB", (240, 160))
    pictures = [frame for seed in range(10) for frame in (black, *film(seed, 3))]
    assert len(set(album_of(pictures, group=[str(row // 4) for row in range(40)]).groups)) == 10


def test_a_shape_on_a_plain_ground_is_no_scene(album_of):
    pictures = [Image.new("RGB", (240, 160), "grey") for _ in range(40)]
    corners = np.random.default_rng(0).integers((10, 10, 120, 90), (90, 60, 230, 150), (40, 4))
    for picture, box in zip(pictures, corners.tolist(), strict=True):
        ImageDraw.Draw(picture).rectangle(box, "white")
    assert joined(album_of(pictures)) == []


def test_the_demo_keeps_its_clips_and_asking_again_compiles_nothing(shapes):
    dataset = boxsift.load(shapes)
    assert (Album(dataset).groups == dataset.group_codes()).all()
    program = (
        "import sys, boxsift; from boxsift.experiments.album import Album;"
        "Album(boxsift.load(sys.argv[1])).groups;"
        "assert not {'torch', 'scipy.sparse', 'boxsift.vision.copies.views'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, shapes], check=True)


def test_real_clips_without_their_names_are_in_few_pieces_and_never_mixed(shared_data):
    dataset = boxsift.load(shared_data / "pool" / "topview-traffic")
    images = dataset.images.with_columns(group=pl.lit(None, pl.String))
    groups = Album(replace(dataset, images=images)).groups
    assert len(set(groups)) == len(set(zip(groups, dataset.group_codes(), strict=True))) < 40


@pytest.mark.parametrize("prefix", ["DJI-00760", "DJI_0005", "DJI_0762", "MOS1", "Munich"])
def test_real_sequences_are_found(shared_data, prefix):
    dataset = boxsift.load(shared_data / "pool" / "aerial-cars")
    images = dataset.images.with_columns(group=pl.lit(None, pl.String))
    groups, inside = Album(replace(dataset, images=images)).groups, images["image"].str.starts_with
    assert ((groups == groups[inside(prefix).arg_max()]) == inside(prefix).to_numpy()).all()
