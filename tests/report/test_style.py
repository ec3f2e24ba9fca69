from xml.etree import ElementTree

import matplotlib

from boxsift.report.style import inline_svg, label, new_figure, styled


def test_long_names_keep_both_ends():
    assert label("short") == "short"
    assert label("a" * 30 + " version 2", 21) == "aaaaaaaaaa… version 2"
    assert label("車" * 30, 21) == "車車車車車…車車車車車"  # each is two letters wide


def test_inline_svg_is_one_element_and_repeatable():
    before = dict(matplotlib.rcParams)

    @styled()
    def draw():
        figure = new_figure()
        figure.subplots().set_title("$x$ </svg><script>")
        return inline_svg(figure, 'a "plot" <b>')

    svg = draw()
    assert svg == draw() and svg.startswith("<svg") and "<g id=" not in svg
    root = ElementTree.fromstring(svg)
    assert root.get("aria-label") == 'a "plot" <b>'
    assert "$x$ </svg><script>" in list(root.itertext())
    assert dict(matplotlib.rcParams) == before
