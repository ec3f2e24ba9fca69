import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxsift.formats import results_scanner
from boxsift.formats.results_scanner import scan_results

RECORD = '{"image_id":1,"category_id":20,"bbox":[1.5,-2,3e-1,40],"score":0.5}'
KEYS = ("image_id", "category_id", "bbox", "score")


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """Scans a text in pieces so small that every file has several."""
    path = tmp_path_factory.mktemp("scan") / "results.json"

    def scan_text(text, piece_bytes=50):
        path.write_bytes(text.encode())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(results_scanner, "PIECE_BYTES", piece_bytes)
            columns = scan_results(path)
        return columns and [column.tolist() for column in columns]

    return scan_text


def parsed(text):
    return [[record[key] for record in json.loads(text)] for key in KEYS]


@pytest.mark.parametrize("layout", [{}, {"indent": "\t"}, {"sort_keys": True, "indent": 2}])
@pytest.mark.parametrize("piece_bytes", [3001, 1 << 20])
def test_every_number_is_the_one_that_python_reads(scan, layout, piece_bytes):
    random = np.random.default_rng(0)
    numbers = random.uniform(1, 10, (3000, 5)) * 10.0 ** random.integers(-6, 6, (3000, 5))
    numbers[::3] = numbers[::3].astype(np.float32)
    numbers[1::3] = -numbers[1::3].round(2)
    records = [
        {"id": n, "image_id": n * 10**9, "category_id": n % 7, "bbox": row[:4], "score": row[4]}
        for n, row in enumerate(numbers.tolist())
    ]
    text = json.dumps(records, **layout).replace("\n", "\r\n") + "\n"
    assert scan(text, piece_bytes) == parsed(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        RECORD,
        f"[{RECORD}",
        f"[{RECORD},]",
        f"[{RECORD}]{RECORD}]",
        f"[{RECORD},1,{RECORD}]",
        f"[{RECORD}]\0",
        *(
            f"[{RECORD},{RECORD.replace(old, new)}]"
            for old, new in [
                (":1,", ':"1",'),
                (":1,", ":1.5,"),
                (":1,", ":9007199254740993,"),
                (":1,", ":01,"),
                ("0.5", "NaN"),
                ("0.5", "0.12345678901234567890123"),
                ("0.5", "1e999"),
                (",40", ""),
                (",40", ",40,50"),
                (',"score":0.5', ""),
            ]
        ),
    ],
)
def test_anything_else_is_declined(scan, text):
    assert scan(text) is None


@settings(max_examples=600)
@given(st.integers(0, 210), st.integers(0, 3), st.text('{}[]",:.-+e019 \n\\a', max_size=2))
def test_a_damaged_file_is_declined_or_read_as_python_reads_it(scan, place, cut, inserted):
    text = f"[{RECORD},{RECORD},{RECORD}]"
    text = text[:place] + inserted + text[place + cut :]
    if columns := scan(text):
        for ours, theirs in zip(columns, parsed(text), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-15)
