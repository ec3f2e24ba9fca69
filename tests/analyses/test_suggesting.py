import pytest

from boxsift.analyses.suggesting import _for_windows


@pytest.mark.parametrize(
    "word, quoted",
    [
        (r"C:\data\night-1", r"C:\data\night-1"),
        ("a&b", '"a&b"'),
        ("width<9", '"width<9"'),
        ("it's", '"it\'s"'),
        ('"a b" = 1', '"""a b"" = 1"'),
        ("my data\\", '"my data\\\\"'),
    ],
)
def test_a_windows_shell_gets_each_word_as_text(word, quoted):
    assert _for_windows(word) == quoted
