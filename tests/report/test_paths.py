from pathlib import Path

import pytest

from boxsift.report.paths import file_name, last_folder, without_folders

ROOT = Path("/home/my name/cars").absolute()


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        (str(ROOT / "a.json"), "a.json"),
        (f"{ROOT}/labels/a.json", "labels/a.json"),
        (f"{ROOT}-2/labels/a.json", "a.json"),
        ("labels/a.json", "labels/a.json"),
        ("../../home/me/a.csv", "a.csv"),
        ("/a.csv", "a.csv"),
        (r"C:\Users\My Name\a.csv", "a.csv"),
        (r"\\server\share\me\a.csv", "a.csv"),
        ("drone: /srv/my data/a.csv", "drone: a.csv"),
    ],
)
def test_file_name(path, shown):
    assert file_name(path, ROOT) == shown


def test_paths_in_sentences():
    assert without_folders(f"{ROOT} has none.", ROOT) == "cars has none."
    assert without_folders("not found (first: /srv/a b/c.jpg)", ROOT) == "not found (first: c.jpg)"
    innocent = "dawn/dusk, 1/2/3, ../a/b.jpg, a / b / c and <b><i>x</i></b>"
    assert without_folders(innocent, ROOT) == innocent


def test_names_that_are_paths_stay_distinct():
    assert last_folder("/home/me/site 1/a.mp4") == "…/site 1/a.mp4"
    assert last_folder("/m/01g317") == "/m/01g317"  # a class of Open Images
