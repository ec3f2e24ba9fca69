import pytest

from boxsift.wording import duration, listed, points


@pytest.mark.parametrize(
    ("names", "text"),
    [("", ""), ("a", "a"), ("ab", "a and b"), ("abc", "a, b and c"), ("abcd", "a, b and 2 more")],
)
def test_lists(names, text):
    assert listed(list(names), 2) == text


def test_times_and_points():
    times = [duration(seconds) for seconds in (5, 600, 5 * 3600, 5 * 86_400)]
    assert times == ["a minute or so", "about 10 minutes", "about 5 hours", "about 5 days"]
    assert [points(ap) for ap in (0.067, -0.0001, -0.01)] == ["+6.7", "+0.0", "-1.0"]
