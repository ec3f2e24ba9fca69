"""The page as Chromium shows it."""

from dataclasses import replace

import pytest
from PIL import Image

from boxsift.analyses.confirming.agreement import AGREEMENT
from boxsift.analyses.domains.results import Finding
from boxsift.report import affinity, audit, compare, contrast

PHONE, TABLET, LAPTOP = 360, 1000, 1280
SPILLING = """() => [...document.querySelectorAll('td, th, .card, figure')]
    .filter(each => !each.matches('.plot') && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.innerText)"""
# What a page is built of. A name that became markup would add to it.
SKELETON = """() => [...document.querySelectorAll('*')]
    .map(each => [each.localName, each.id, ...each.getAttributeNames()].join(' '))"""


@pytest.fixture(scope="module")
def results(made, tmp_path_factory):
    Image.new("RGB", (96, 64), "grey").save(photo := tmp_path_factory.mktemp("photo") / "a.jpg")

    def of(names, **sizes):
        root = tmp_path_factory.mktemp("results") / "data"
        return made.everything(root, names, [photo], **{"images": 60} | sizes)

    return of


@pytest.fixture(scope="module")
def pages(made, results, tmp_path_factory):
    data, found = made.every_verdict(tmp_path_factory.mktemp("data"))
    untested = made.relevance([Finding("light", "dawn", 1, "too few images", "Needs 35.", 35)])
    many = [*made.FOREIGN, "W" * 500, "a\u202eb\x1b", *(f"name {n}" for n in range(193))]
    return {
        "every verdict": made.page(data, found),
        "two classes": made.whole_page(results(["car", "bus"], conditions=4)),
        "crowded": made.whole_page(results(many, images=200, conditions=6), many[0]),
        "none tested": made.page(data, untested),
        "no attributes": made.page(data, None, skipped="Give --attributes."),
    }


def cells(row):
    return [" ".join(text.split()) for text in row.locator("td").all_inner_texts()]


@pytest.mark.parametrize("name", ["two classes", "crowded", "none tested", "no attributes"])
def test_it_stands_alone_and_fits(visit, pages, name):
    with visit(pages[name]) as tab:
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths and all(widths)
        links = "[...document.links].every(a => document.getElementById(a.hash.slice(1)))"
        assert tab.evaluate(links)
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (LAPTOP, TABLET, PHONE):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(SPILLING) == []


def test_names_stay_text_in_every_section(made, results, visit):
    def whole(names):
        each = results(names, findings=4 * len(names), conditions=len(names))
        return each, made.whole_page(each, names[0])

    # Harmless names of the same lengths, in the same order.
    ranks = {name: rank for rank, name in enumerate(sorted(made.ACTIVE))}
    _, plain = whole(["abcdef"[ranks[name]] * len(name) for name in made.ACTIVE])
    each, active = whole(made.ACTIVE)
    with visit(plain) as tab:
        skeleton = tab.evaluate(SKELETON)
    with visit(active) as tab:
        assert tab.evaluate(SKELETON) == skeleton
        assert tab.title() == f"{made.ACTIVE[0]} · boxsift"
        texts = tab.eval_on_selector_all("section", "all => all.map(s => [s.id, s.textContent])")
        assert len(texts) == 16
        for section, text in texts:
            named = {"curve": [], "measured": [], "advice": made.ACTIVE[:2]}
            named["confirm"] = made.ACTIVE[:2]
            assert all(name in text for name in named.get(section, made.ACTIVE)), section
        alts = tab.evaluate("[...document.images].map(image => image.alt)")
        assert {"it's2.jpg", "=1+11.jpg", "$x$3.jpg"} < set(alts)
    for name, page in {
        "affinity": affinity.affinity_page, "audit": audit.audit_page,
        "compare": compare.compare_page, "contrast": contrast.contrast_page,
    }.items():  # fmt: skip
        html = page(getattr(each, name), replace(each.data, root=each.data.root / "<i>"))
        assert "&lt;i&gt;" in html and not any(s in html for s in ("<b>x", "</script>", '<i id="x'))
        assert ("Effects come from the probe" in html) == (name in ("affinity", "compare"))


def test_right_to_left_names_do_not_turn_a_change_round(made, results, visit):
    each = results(["ليل", "نهار"])
    with visit(audit.audit_page(each.audit, each.data)) as tab:
        title = tab.locator("#audit-boxes ~ .suspects strong").first
        assert title.inner_text() == "ليل → نهار?"
        old, new = (part.bounding_box()["x"] for part in title.locator("bdi").all())
        assert old < new


def test_a_second_opinion_is_shown_wherever_the_finding_is(visit, pages):
    with visit(pages["two classes"]) as tab:
        assert tab.inner_text("body").count(AGREEMENT) == 1
        assert "2 were confirmed and 1 was contradicted" in tab.inner_text("#confirm .headline")
        screened, slow = tab.locator("#confirm tbody").first.locator("tr").all()
        assert cells(screened)[:3] == ["probe", "", "+14.0 (+13.0 to +15.0)"]
        assert cells(slow) == ["bus model", "", "+9.0 (+6.0 to +12.0)", "confirmed", "0.004"]
        widths = [
            row.locator(".interval").evaluate("e => e.getBBox().width") for row in (screened, slow)
        ]
        assert widths[1] == pytest.approx(3 * widths[0], rel=0.01)
        assert "Do not act on this" in tab.inner_text(".card.contradicted")
        for section in ("#findings", "#own", "#contrast", "#examples"):
            outcomes = tab.locator(f"{section} a[href='#confirm']").all_inner_texts()
            assert outcomes == ["confirmed", "contradicted"]


def test_the_keyboard_shows_where_it_is(visit, pages):
    with visit(pages["every verdict"]) as tab:
        tab.keyboard.press("Tab")
        assert tab.inner_text(":focus") == "What to do"
        assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
        assert not tab.locator(".scroll:not([tabindex])").count()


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
    with visit(pages["two classes"]) as tab:
        last = tab.locator("#problems ~ details tr").last
        assert not last.is_visible()
        tab.emulate_media(media="print")
        assert last.is_visible()
