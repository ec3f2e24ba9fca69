import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxsift import BoxsiftError
from boxsift.formats.spreadsheet import LINE, read_table

ROWS = [{"image": "a.jpg", "lux": "1,5"}, {"image": "b.jpg", "lux": None}]


@pytest.mark.parametrize(
    "text",
    [
        'image,lux\na.jpg,"1,5"\nb.jpg,\n',
        "\ufeffimage;lux\r\na.jpg;1,5\r\nb.jpg\r\n",
        "image\tlux\ra.jpg\t1,5\r\rb.jpg\t\r",
        "sep=;\nimage;lux;;\n;;;\na.jpg;1,5;;\nb.jpg;;;",
        "Light, measured in May;\n\n image ; lux \na.jpg ; 1,5\nimage;lux\nb.jpg;\n",
        ',Report,\n,,\n,image,lux\n,a.jpg, "1,5"\n,b.jpg,\n',
    ],
)
def test_spellings_of_one_table(make_files, text):
    assert read_table(make_files({"t.csv": text}) / "t.csv").to_dicts() == ROWS


def test_lines_count_from_the_files_start(make_files):
    path = make_files({"t.csv": 'Title\n\na,b\n1,"two\nlines"\n\n3,4\n'}) / "t.csv"
    assert read_table(path, lines=True)[LINE].to_list() == [4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,a\n1,2", "line 1: two columns are named 'a'"),
        ("a,b\n1,2\n1,2\n1,2,5", "line 4: more cells than the header"),
        ("a,b\n1,2,5\n1,2,5\n1,2,5", "line 2: more cells than the header"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quote is opened"),
        ("a,b\n1,é".encode("cp1252"), "line 2: not UTF-8"),
        ("a,b\n1,2".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_errors_name_line_and_cause(make_files, content, message):
    with pytest.raises(BoxsiftError, match=message):
        read_table(make_files({"t.csv": content}) / "t.csv", is_header=lambda cells: "a" in cells)


@given(
    st.lists(st.tuples(*[st.text('ab1,;"\n é', min_size=1)] * 2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_reads_what_the_csv_module_writes(make_files, rows, separator):
    csv.writer(stream := io.StringIO(), delimiter=separator).writerows([("x", "y"), *rows])
    path = make_files({"t.csv": stream.getvalue()}) / "t.csv"
    expected = [tuple(cell.strip() or None for cell in row) for row in rows]
    table = read_table(path, is_header=lambda cells: "x" in cells)
    assert table.rows() == [row for row in expected if any(row)]
