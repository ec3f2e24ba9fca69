"""The page as Chromium shows it."""

import pytest

from boxsift.analyses.domains.results import Finding

PHONE, TABLET, LAPTOP = 360, 1000, 1280
SPILLING = """() => [...document.querySelectorAll('td, th, .card')]
    .filter(each => !each.matches('.plot') && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.innerText)"""


@pytest.fixture(scope="module")
def pages(made, tmp_path_factory):
    data, found = made.every_verdict(tmp_path_factory.mktemp("data"))
    untested = made.relevance([Finding("light", "dawn", 1, "too few images", "Needs 35.", 35)])
    return {
        "every verdict": made.page(data, found),
        "crowded": made.page(*made.crowded(tmp_path_factory.mktemp("data")), made.MARKUP),
        "none tested": made.page(data, untested),
        "no attributes": made.page(data, None, skipped=made.MARKUP),
    }


def cells(row):
    return [" ".join(text.split()) for text in row.locator("td").all_inner_texts()]


@pytest.mark.parametrize("name", ["every verdict", "crowded", "none tested", "no attributes"])
def test_it_stands_alone_and_fits(visit, pages, name):
    with visit(pages[name]) as tab:
        assert tab.locator("script, b:text-is('x')").count() == 0
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths and all(widths)
        links = "[...document.links].every(a => document.getElementById(a.hash.slice(1)))"
        assert tab.evaluate(links)
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (LAPTOP, TABLET, PHONE):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(SPILLING) == []


def test_names_stay_text_and_nothing_is_dropped_silently(made, visit, pages):
    with visit(pages["crowded"]) as tab:
        assert tab.inner_text("h1") == made.MARKUP
        assert tab.locator("#untested ~ * tr", has_text="rare ").count() == 300
        assert "And 10 more conditions" in tab.inner_text("#effects")
        assert "And 1,700 more problems" in tab.inner_text("#dataset")
        assert "60 of the 130 conditions" in tab.inner_text("#examples")


def test_the_figures_are_those_of_the_result(visit, pages):
    with visit(pages["every verdict"]) as tab:
        headings = tab.eval_on_selector_all("#findings h3", "all => all.map(each => each.id)")
        assert headings == ["collect", "keep", "check", "replaceable", "undecided", "untested"]
        own, rest, balanced = (
            cells(tab.locator(f"#{plot} tr", has_text="night"))[1:]
            for plot in ("own", "rest", "balanced")
        )
        assert own == ["+6.0 (+5.0 to +7.0)", "helps", "0.001", "0.004", "+5.5", "0.002"]
        assert rest == ["−1.0 (−1.5 to −0.5)", "19.0, 20.0", "0.001", "", "−1.2", "0.250"]
        assert balanced == ["+9.0 (+7.0 to +11.0)", "bus 40% fewer, small boxes 15% more"]
        tested = tab.locator("#cross thead th").all_inner_texts()[1:]
        night = tab.locator("#cross tbody tr").first.locator("td").all()
        assert dict(zip(tested, (cell.get_attribute("class") for cell in night), strict=True)) == {
            "night": "gain depth-3 own", "fog": "flat", "day": "loss depth-2", "dusk": "flat",
            "flash": "flat",
        }  # fmt: skip


def test_the_forest_plot_is_to_scale(visit, pages):
    with visit(pages["every verdict"]) as tab:
        night = tab.locator("#own tr", has_text="night")
        band, line = (
            night.locator(part).evaluate("e => ({x: e.getBBox().x, width: e.getBBox().width})")
            for part in (".margin", ".interval")
        )
        point, zero = band["width"] / 2, band["x"] + band["width"] / 2
        assert point > 10  # one boundless interval does not flatten the others
        ends = [(line["x"] + step - zero) / point for step in (0, line["width"])]
        assert ends == pytest.approx([5, 7], abs=0.05)
        tick = tab.locator("#own text", has_text="+10").evaluate("e => e.x.baseVal[0].value")
        assert (tick - zero) / point == pytest.approx(10, abs=0.05)
        assert tab.locator("#own tr", has_text="dusk").locator(".arrow").count() == 2


def test_print_shows_what_is_folded(visit, pages):
    with visit(pages["crowded"]) as tab:
        last = tab.get_by_text("rare 299")
        assert not last.is_visible()
        tab.emulate_media(media="print")
        assert last.is_visible()
