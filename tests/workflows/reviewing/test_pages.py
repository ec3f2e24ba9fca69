"""The review page and the audit's report, as Chromium shows them."""

import shutil

import pytest
from msgspec.structs import replace

import boxsift
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.report.audit import audit_page
from boxsift.workflows.reviewing.server import ReviewServer

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
PHONE, LAPTOP = 360, 1280


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, made):
    """Opens a tab on the review, or on another address."""
    errors = []

    def opened(address=None):
        tab = context.new_page()
        for event in ("pageerror", "dialog"):
            tab.on(event, lambda message: errors.append(message))
        tab.on("console", lambda m: "Failed to load" in m.text or errors.append(m.text))
        tab.goto(address or server.address)
        return tab

    with ReviewServer(OpenAudit(made.folder)) as server, browser.new_context() as context:
        yield opened
    assert errors == []


def press(tab, number, *keys):
    """Once that finding is on the screen."""
    expect(tab.locator("#finding")).to_have_attribute("data-number", str(number))
    for key in keys:
        tab.keyboard.press(key)


def saved(tab, made):
    expect(tab.locator("#saved")).not_to_have_text("Saving…")
    return [(each.state, each.choice) for each in OpenAudit(made.folder).ledger.decisions]


def test_a_whole_review_by_keyboard(made, visit):
    tab = visit()
    press(tab, 0, "r")
    press(tab, 1, "a")
    press(tab, 2, "u")
    press(tab, 1, "2")
    press(tab, 2, "l", *"hail", "Enter")
    press(tab, 3, "j")
    press(tab, 4, "l", *"<img", "Enter")
    press(tab, 3, "a")
    assert saved(tab, made) == [
        ("rejected", None),
        ("accepted", made.image(1)),
        ("accepted", "hail"),
        ("accepted", None),
        ("accepted", made.MARKUP),
    ]
    tab.reload()
    expect(tab.locator("#tally")).to_have_text("5 of 5 decided")
    press(tab, 0, "e", "End", *"-ar", "Enter")
    expect(tab.locator("#outcome")).to_contain_text("Wrote 11 images")
    assert "hail" in boxsift.load(made.folder / "cleaned-ar").images["weather"]
    tab.keyboard.press("Escape")
    expect(tab.locator("#exporter")).to_be_hidden()


def test_names_stay_text_boxes_sit_right_and_it_fits(made, visit):
    tab = visit()
    for number in range(5):
        press(tab, number)
        assert made.MARKUP in tab.inner_text("#finding") and not tab.locator("b").count()
        for width in (PHONE, LAPTOP):
            tab.set_viewport_size({"width": width, "height": 720})
            widths = "[document.body, finding].map(each => each.scrollWidth - each.clientWidth)"
            assert tab.evaluate(widths) == [0, 0]
        press(tab, number, "ArrowRight")
    close, whole = tab.locator(".picture").all()
    expect(close.locator("img")).to_have_js_property("naturalWidth", 96)
    frame = whole.locator("img").bounding_box()
    drawn = whole.locator("rect.suggested").evaluate("box => box.getBoundingClientRect().toJSON()")
    corners = [(drawn[side] - frame[axis]) * 320 / frame["width"] for side, axis in
               (("left", "x"), ("top", "y"), ("right", "x"), ("bottom", "y"))]  # fmt: skip
    assert corners == pytest.approx([42, 30, 66, 47], abs=1.5)


def test_two_tabs_see_each_other_and_neither_overrules(made, visit):
    first, second = visit(), visit()
    second.route("**/states*", lambda route: route.fulfill(json={}))  # it has not yet heard
    press(second, 0)
    press(first, 0, "r")
    assert saved(first, made)[0] == ("rejected", None)
    press(second, 0, "Shift+A", "Enter")
    expect(second.locator("#alert")).to_contain_text("1 of these had been decided elsewhere")
    expect(first.locator("#tally")).to_have_text("4 of 5 decided")  # the box is a guess
    assert [state for state, _ in saved(second, made)] == ["rejected", *["accepted"] * 3, "open"]


def test_a_decision_that_was_not_saved_is_not_shown_as_made(made, visit):
    tab = visit()
    tab.route("**/decisions", lambda route: route.abort())
    press(tab, 0, "a")
    expect(tab.locator("#alert")).to_contain_text("Not saved")
    expect(tab.locator("#tally")).to_have_text("0 of 5 decided")


def test_filters_and_accepting_all_among_10000_after_a_new_audit(made, visit):
    tab, box = visit(), made.findings[4]
    press(tab, 0, "r")
    saved(tab, made)
    boxes = [replace(box, old=(n / 5, 0, 9, 9), rule=f"rule {n % 4}") for n in range(9996)]
    made.store([*made.findings[:4], *boxes])
    expect(tab.locator("#tally")).to_have_text("1 of 10,000 decided")
    assert tab.locator(".row").count() < 20
    tab.select_option("#kind", label="rule 2 (2,499)")
    press(tab, 6, "Shift+A")
    expect(tab.locator("#caution")).to_contain_text("This rule guesses")
    tab.keyboard.press("Enter")
    assert saved(tab, made).count(("accepted", None)) == 2499
    tab.select_option("#state", "open")
    expect(tab.locator("#finding")).to_have_text("No finding passes these filters.")
    tab.keyboard.press("u")
    assert saved(tab, made).count(("open", None)) == 9999


def test_the_report_stands_alone_and_fits(made, visit, tmp_path):
    page = audit_page(made.audit(made.findings * 200), made.dataset)
    assert len(page) < 1_500_000 and str(tmp_path) not in page
    (tmp_path / "audit.html").write_text(page, encoding="utf-8")
    tab = visit((tmp_path / "audit.html").as_uri())
    assert made.MARKUP in tab.inner_text("#audit") and not tab.locator("script, b").count()
    assert tab.locator(".totals dd").all_inner_texts() == ["200", "200", "2", "200"]
    widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 32 and all(widths)
    for width in (LAPTOP, PHONE):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
