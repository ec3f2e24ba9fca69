"""Input past each limit is refused, and input at it works, in a child with little memory and time.

The child is this file, run as a script. It makes each case's files and prints how the case ended.
"""

# ruff: noqa: E501 (the tables have a case on each line)

import json
import os
import re
import struct
import subprocess
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest

import boxsift
from boxsift import limits

MEMORY, CPU_SECONDS, CPU_SECONDS_A_CASE = 3_000_000_000, 90, 30
NO_CAP = 77
PACKAGE = Path(boxsift.__file__).parent
ROW = "0 0.5 0.5 0.2 0.2\n"
HEADER = "image,class,xmin,ymin,xmax,ymax\n"
COCO = '{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [], "info": %s}'
VOC = "<annotation>%s</annotation>"
CVAT = "<annotations><version>1.1</version>%s</annotations>"


def png(width, height):
    """It declares that size, and holds a few pixels."""
    chunks = (b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0), b"IDAT" + b"x\x9c")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def write(files):
    """Into the working folder. A pair is the start and the size of a sparse file."""
    for name, content in {"a.png": png(1000, 1000), **files}.items():
        content, size = content if isinstance(content, tuple) else (content, None)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.truncate(size)


def load(files, **options):
    write(files)
    return boxsift.load(".", **options)


def pixels(files):
    from boxsift.dataset.pixels import read_pixels

    write(files)
    return read_pixels(Path(*files))


def evaluate(content):
    write({"data/a.txt": ROW, "data/a.png": png(9, 9), "found.json": content})
    return boxsift.evaluate("data", "found.json")


def query(sql, **lowered):
    """A query's real limits are above the child's own."""
    lowered = {name: replace(getattr(limits, name), most=most) for name, most in lowered.items()}
    with patch.multiple(limits, **lowered):
        return boxsift.stats(load({"a.txt": ROW}), sql=sql)


def lists(depth):
    return "[" * depth + "]" * depth


def elements(depth):
    return "<a>" * depth + "</a>" * depth


def aliases():
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)]
    return "a0: &a0 text\n" + "".join(levels) + "nc: *a12\n"


def entities():
    levels = [f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(12)]
    return f'<!DOCTYPE annotation [<!ENTITY e0 "text">{"".join(levels)}]>' + VOC % "&e12;"


def links(*pairs):
    for link, target in pairs:
        Path(link).parent.mkdir(exist_ok=True)
        Path(link).symlink_to(target)
    return load({})


def many_files():
    with patch.object(limits, "FILES", replace(limits.FILES, most=3)):
        return load(dict.fromkeys(["b.txt", "c.txt", "d.txt"], ""))


def classes(count):
    return HEADER + "".join(f"{n % 2}.png,c{n},1,1,9,9\n" for n in range(count))


def frames(attributes):
    keys = {"timeofday": "day"} | {f"key{n}": n for n in range(attributes - 1)}
    return json.dumps([{"name": "a.png", "attributes": keys}])


def coco_classes(count):
    categories = [{"id": n, "name": f"c{n}"} for n in range(count)]
    return COCO % f'0, "categories": {json.dumps(categories)}'


def score_a_heap():
    """Every box overlaps every other, which is the worst case for whatever compares them."""
    write({"data/a.txt": ROW * limits.BOXES.most, "data/a.png": png(1000, 1000)})
    found = {"image_id": "a.png", "category_id": "0", "bbox": [400, 400, 200, 200], "score": 1}
    write({"found.json": json.dumps([found] * 5000)})
    return boxsift.evaluate("data", "found.json").ar100


def join_two_crowds():
    from boxsift.formats.annotators import joined

    crowd = [("head", (n, 0.0, n + 1, 1.0)) for n in range(8000)]  # over 3 GB as square matrices
    return len(joined([crowd, crowd]))


def audit_a_heap():
    from boxsift.analyses.auditing.overlaps import overlaps
    from boxsift.boxes import Truth

    boxes = Truth.from_table(load({"a.txt": ROW * 12_000}).scoring_boxes())  # 3.5 GB as pairs
    return len(overlaps(boxes, boxes).iou) <= 100 * len(boxes)


def deep(folders):
    return {"d/" * folders + "b.png": png(9, 9)}


# What each case's message must say: the file, then the limit.
REFUSED = {
    "a huge PNG": (lambda: pixels({"a.png": png(2**30, 2**30)}), "a.png", limits.PIXELS),
    "a huge GIF": (lambda: pixels({"a.gif": b"GIF89a\xff\xff\xff\xff\0\0\0,\0\0\0\0\1\0\1\0\0\2"}), "a.gif", limits.PIXELS),
    "a tiny file within the pixel limit": (lambda: pixels({"a.png": png(40_000, 25_000)}), "a.png", limits.PIXELS_A_BYTE),
    "a sparse image": (lambda: pixels({"a.png": (png(9, 9), 10**11)}), "a.png", limits.IMAGE_BYTES),
    "deep JSON": (lambda: load({"l.json": COCO % lists(10**5)}), "l.json", limits.NESTING),
    "deep JSON lines": (lambda: load({"metadata.jsonl": '{"file_name": ' + lists(10**5) + "}"}), "metadata.jsonl", limits.NESTING),
    "deep detections": (lambda: evaluate('[{"a": ' + lists(10**5) + "}]"), "found.json", limits.NESTING),
    "deep VOC": (lambda: load({"a.xml": VOC % elements(100)}), "a.xml", limits.NESTING),
    "deep CVAT": (lambda: load({"l.xml": CVAT % elements(10**6)}), "l.xml", limits.NESTING),
    "deep YAML": (lambda: load({"data.yaml": "nc: " + lists(100)}), "data.yaml", limits.NESTING),
    "deeper YAML": (lambda: load({"data.yaml": "nc: " + lists(10**5)}), "data.yaml", limits.NESTING),
    "XML entities": (lambda: load({"a.xml": entities()}), "a.xml", "defines entities"),
    "XML entities in UTF-16": (lambda: load({"a.xml": entities().encode("utf-16")}), "a.xml", "not UTF-8"),
    "YAML aliases": (lambda: load({"data.yaml": aliases()}), "data.yaml", limits.SETTINGS_BYTES),
    "large YAML": (lambda: load({"data.yaml": "nc: 1\n" * 10**6}), "data.yaml", limits.SETTINGS_BYTES),
    "sparse JSON": (lambda: load({"l.json": (COCO, 10**11)}), "l.json", limits.FILE_BYTES),
    "sparse JSON within the limit": (lambda: load({"l.json": (COCO, 10**10)}), "l.json", "zero bytes"),
    "sparse detections": (lambda: evaluate(("[{", 10**10)), "found.json", "zero bytes"),
    "sparse attributes": (lambda: load({".a.csv": (HEADER, 10**11)}, attributes=".a.csv"), ".a.csv", limits.FILE_BYTES),
    "sparse YOLO": (lambda: load({"a.txt": (ROW, 10**9)}), "a.txt", limits.SMALL_FILE_BYTES),
    "an endless YOLO line": (lambda: load({"a.txt": ROW + "0 " * 10**7}), "a.txt, line 2", limits.LINE),
    "an endless CSV line": (lambda: load({"l.csv": HEADER + "x" * 2 * 10**7}), "l.csv, line 2", limits.LINE),
    "many columns": (lambda: load({"l.csv": HEADER.strip() + "," * 20_000}), "l.csv", limits.COLUMNS),
    "short rows": (lambda: load({"l.csv": HEADER.strip() + "," * 9000 + "\na" * 10**5}), "l.csv", limits.MISSING_CELLS),
    "deep folders": (lambda: load(deep(33)), "d/d/d", limits.FOLDER_DEPTH),
    "many files": (many_files, "many files", "limit of 3 files"),
    "links that double": (lambda: links(*((f"{n}/{to}", f"../{n + 1}") for n in range(30) for to in "ab")), "links that double", limits.LINKS),
    "a million boxes": (lambda: load({"a.txt": ROW * 10**6}), "a.txt, a.png", limits.BOXES),
    "many classes": (lambda: load({"l.csv": classes(100_001)}), "many classes", limits.CLASSES),
    "many declared classes": (lambda: load({"data.yaml": "nc: 999999999"}), "data.yaml", limits.CLASSES),
    "many attributes": (lambda: load({"l.json": frames(2001)}), "many attributes", limits.ATTRIBUTES),
    "many keypoints": (lambda: load({"data.yaml": "nc: 1\nkpt_shape: [999999999, 3]"}), "data.yaml", limits.KEYPOINTS),
    "an endless query": (lambda: query("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT max(n) FROM t", QUERY_SECONDS=1), "--sql", "1 seconds for a query"),
    "a greedy query": (lambda: query("SELECT list(range) FROM range(10000000000)", QUERY_BYTES=10**8), "--sql", "bytes of memory for a query"),
}  # fmt: skip
ALLOWED = {
    "the most pixels": (lambda: load({"a.png": png(40_000, 25_000)}).images[0, "width"], 40_000),
    "labels of a huge image": (lambda: limits.PIXELS.cause in load({"a.png": png(10**5, 10**5)}).problems[0].message, True),
    "the deepest JSON": (lambda: load({"l.json": COCO % lists(99)}).format, "coco"),
    "the deepest XML": (lambda: load({"a.xml": VOC % elements(99)}).format, "voc"),
    "the deepest YAML": (lambda: load({"a.txt": ROW, "data.yaml": "names: [x]\na: " + lists(99)}).classes, ["x"]),
    "a YAML alias": (lambda: load({"a.txt": ROW, "data.yaml": "a: &n [x]\nnames: *n"}).classes, ["x"]),
    "the deepest folder": (lambda: len(load(deep(32))), 2),
    "a folder that links to itself": (lambda: len(links(("here", "."), ("loop", "loop"), ("up", ".."))), 1),
    "the longest line": (lambda: load({"a.txt": ROW.strip().ljust(limits.LINE.most) + "\n" + ROW}).boxes.height, 2),
    "a long quoted cell": (lambda: len(load({"l.csv": HEADER + f'a.png,"{"x" * 200_000}",1,1,9,9'}).classes[0]), 200_000),
    "the most classes": (lambda: len(load({"l.json": coco_classes(100_000)}).classes), 100_000),
    "the most attributes": (lambda: len(load({"l.json": frames(2000)}).attributes), 2000),
    "scoring the most boxes": (score_a_heap, pytest.approx(100 / limits.BOXES.most)),
    "auditing a heap of boxes": (audit_a_heap, True),
    "joining two crowds": (join_two_crowds, 8000),
}  # fmt: skip


def run_cases(folder):
    import resource

    if hasattr(os, "sched_setaffinity"):  # each thread's stack counts against the cap
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    try:
        bytes(MEMORY)
        sys.exit(NO_CAP)
    except MemoryError:
        pass
    # Queries come last, since DuckDB keeps all the address space that it can get.
    for name, (case, *_) in (ALLOWED | REFUSED).items():
        (folder / name).mkdir()
        os.chdir(folder / name)
        start = time.process_time()
        try:
            outcome = {"result": repr(case()) if name in REFUSED else case()}
        except boxsift.BoxsiftError as error:
            outcome = {"refusal": str(error)}
        except Exception as error:
            outcome = {"fault": repr(error)}
        print(json.dumps([name, outcome, time.process_time() - start]), flush=True)


@pytest.fixture(scope="module")
def outcome_of():
    pytest.importorskip("resource", reason="this system has no caps on memory and time")
    # Each thread's stack counts against the cap, and the number of cores must not decide the test.
    threads = ("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    with TemporaryDirectory() as folder:  # which leaves no sparse files for a backup to find
        child = subprocess.run(
            [sys.executable, __file__, folder],
            env=os.environ | dict.fromkeys(threads, "1"),
            capture_output=True,
            text=True,
            timeout=10 * CPU_SECONDS,
        )
    if child.returncode == NO_CAP:
        pytest.skip("this system does not enforce a cap on memory")
    ended = {name: rest for name, *rest in map(json.loads, child.stdout.splitlines())}

    def outcome(name):
        assert name in ended, f"the child ended with {child.returncode}: {child.stderr[-2000:]}"
        assert ended[name][1] < CPU_SECONDS_A_CASE
        return ended[name][0]

    return outcome


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_limit(outcome_of, name):
    _, file, limit = REFUSED[name]
    outcome = outcome_of(name)
    assert re.search(f"{re.escape(file)}.*{re.escape(str(limit))}", outcome.get("refusal", "")), (
        outcome
    )


@pytest.mark.parametrize("name", ALLOWED)
def test_input_at_a_limit_works(outcome_of, name):
    assert outcome_of(name) == {"result": ALLOWED[name][1]}


def stated():
    return {name: each for name, each in vars(limits).items() if isinstance(each, limits.Limit)}


def test_the_page_has_the_limits_of_the_code():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (\d[^|]*) \|", page)
    assert sorted(rows) == sorted(map(str, stated().values()))


def test_every_limit_is_in_use():
    code = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    assert set(re.findall(r"\blimits\.([A-Z_]+)\b", code)) == set(stated())


if __name__ == "__main__":
    run_cases(Path(sys.argv[1]))
