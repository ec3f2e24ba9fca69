from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift.report.sentences import instruction, sentence
from boxsift.report.text import label, shortened, text_width


def test_long_names_keep_both_ends():
    assert label("short") == "short"
    assert label("a" * 30 + " version 2", 21) == "aaaaaaaaaa… version 2"
    assert label("車" * 30, 21) == "車車車車車…車車車車車"  # each is two letters wide


@settings(derandomize=True, max_examples=60)
@given(st.text("a車🚗\x1b", max_size=60), st.integers(5, 40))
def test_a_name_never_outgrows_its_room(name, length):
    assert text_width(label(name, length)) <= length


def test_a_long_name_does_not_push_the_advice_out_of_its_sentence():
    assert "ax = bb" in shortened(f"Keep {'a' * 2000}x = {'b' * 2000}.")


def test_sentences_are_set_and_stay_text():
    assert sentence("<b>a--b</b> fell by -0.2 points (-0.8 to +0.4); raise --pairs.") == (
        '&lt;b&gt;a--b&lt;/b&gt; fell by −0.2 points <span class="whole">(−0.8 to +0.4)</span>; '
        "raise <code>--pairs</code>."
    )
    assert instruction("Keep <x>: it gave 1.5. Really.") == (
        "<strong>Keep &lt;x&gt;:</strong> it gave 1.5. Really."
    )
