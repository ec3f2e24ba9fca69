from dataclasses import dataclass

import polars as pl
import pytest

from boxsift.analyses.result import Result, Table
from boxsift.errors import BoxsiftError


@dataclass
class Made(Result):
    values: dict

    def to_dict(self):
        return self.values

    def tables(self):
        rows = [["<b>x</b>", "+1.0 to +2.0"], ["$x$", "1,200"]]
        return [Table("</script>", ["name", "effect"], rows), Table("Notes", [], [], "a\nليل")]


def test_a_notebook_gets_text_and_figures_to_the_right():
    html = Made({})._repr_html_()
    assert '<td>&lt;b&gt;x&lt;/b&gt;</td><td class="number">+1.0 to +2.0</td>' in html
    assert "</script>" not in html and "mathjax_ignore" in html
    assert html.count("<table>") == 1 and "<p>a\n<bdi>ليل</bdi></p>" in html


def test_a_frame_has_the_flat_fields_of_the_main_rows():
    rows = [{"p": None, "classes": None}] * 200 + [{"p": 0.123456, "classes": {"car": 1}}]
    result = Made({"problems": [{"file": "a"}], "names": ["a"], "points": rows})
    assert result.to_frame().schema == {"p": pl.Float64} and result.to_frame()[-1, 0] == 0.123456
    assert result.to_frame("problems").rows() == [("a",)]
    assert Made({"points": rows, "results": []}).to_frame().is_empty()
    with pytest.raises(BoxsiftError, match="no rows under 'names'\\. Choose from problems, points"):
        result.to_frame("names")
    with pytest.raises(BoxsiftError, match="Made has no main rows"):
        Made({"images": 3, "problems": []}).to_frame()
