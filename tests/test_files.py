from pathlib import Path

import pytest

from boxsift.errors import BoxsiftError
from boxsift.files import atomic_folder, refuse_inside


def fill(out, text, sources=(), overwrite=False):
    with atomic_folder(out, sources=sources, overwrite=overwrite) as folder:
        (folder / f"{text}.txt").write_text(text)


def visible(folder):
    return sorted(entry.name for entry in folder.iterdir() if entry.name != ".boxsift")


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_folder_leaves_nothing(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with (
        pytest.raises(KeyboardInterrupt),
        atomic_folder(out, sources=[], overwrite=False) as folder,
    ):
        (folder / "half.txt").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == ([out] if exists else [])


def test_an_earlier_output_is_replaced_only_when_asked(tmp_path):
    fill(tmp_path, "first")
    with pytest.raises(BoxsiftError, match="--overwrite"):
        fill(tmp_path, "second")
    assert visible(tmp_path) == ["first.txt"]
    fill(tmp_path, "second", overwrite=True)
    assert visible(tmp_path) == ["second.txt"]


def test_a_failed_swap_keeps_the_earlier_output(tmp_path, monkeypatch):
    fill(tmp_path, "first")
    rename = Path.rename

    def failing(self, target):
        if self.name == "second.txt":
            raise OSError(28, "No space left on device")
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(BoxsiftError, match="No space"):
        fill(tmp_path, "second", overwrite=True)
    assert visible(tmp_path) == ["first.txt"]


def test_a_folder_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(BoxsiftError, match="did not write it"):
        fill(tmp_path, "new", overwrite=True)
    assert visible(tmp_path) == ["thesis.tex"]


def test_an_output_may_not_hold_its_source(tmp_path):
    fill(tmp_path, "first")
    (tmp_path / "data").mkdir()
    with pytest.raises(BoxsiftError, match="holds the dataset"):
        fill(tmp_path, "second", sources=[tmp_path / "data"], overwrite=True)


def test_inside_a_dataset_is_refused_however_it_is_spelt(tmp_path):
    root = tmp_path / "data"
    root.mkdir()
    refuse_inside(tmp_path / "data-out", root)
    for out in (root, root / "a" / "b", tmp_path / "other" / ".." / "data" / "x"):
        with pytest.raises(BoxsiftError, match="inside the dataset"):
            refuse_inside(out, root)
    try:
        (tmp_path / "link").symlink_to(root, target_is_directory=True)
    except OSError:
        pytest.skip("this system makes no symbolic links")
    with pytest.raises(BoxsiftError, match="inside the dataset"):
        refuse_inside(tmp_path / "link" / "x", root)
