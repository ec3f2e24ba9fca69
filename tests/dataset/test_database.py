from datetime import UTC, datetime

import pytest

from boxsift.dataset.building import build_dataset
from boxsift.dataset.database import label_tables, query, where
from boxsift.errors import BoxsiftError


def make(root, rows, **images):
    names = ("image_id", "class", "x2", "y2", "ignore")
    boxes = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    boxes |= dict.fromkeys(("x1", "y1"), [0] * len(rows))
    table = {"image": ["a.jpg", "b.jpg", "c.jpg"], **images}
    return build_dataset(root, "coco", table, boxes, attributes=list(images))


@pytest.fixture
def dataset(tmp_path):
    rows = [
        (0, "car", 31, 33, False),  # 1,023: small
        (0, "car", 32, 32, False),
        (0, "traffic light", 96, 96, False),
        (2, "car", 95, 97, False),  # 9,215: medium
        (2, "car", 200, 200, True),
    ]
    times = [datetime(2020, 1, 1, hour, tzinfo=UTC) for hour in (3, 12, 23)]
    return make(tmp_path, rows, weather=["rainy", "clear", None], time=times)


def test_counts_by_class_and_size(dataset):
    columns = "boxes ignored small medium large car car_small car_medium traffic_light_large"
    assert label_tables(dataset)["images"].select(columns.split()).rows() == [
        (3, 0, 1, 1, 1, 2, 1, 1, 1),
        (0, 0, 0, 0, 0, 0, 0, 0, 0),
        (1, 1, 0, 1, 0, 1, 0, 1, 0),
    ]


def test_class_names_never_hide_another_column(tmp_path):
    rows = [(0, "Width", 5, 5, False), (1, "car", 5, 5, False), (2, "Car", 5, 5, False)]
    answer = query(make(tmp_path, rows), "SELECT width, width_boxes, car, car_boxes FROM images")
    assert answer.rows() == [(None, 1, 0, 0), (None, 0, 0, 1), (None, 0, 1, 0)]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("weather = 'rainy'", "a"),
        ("WEATHER IS NULL OR car = 0", "bc"),
        ("hour(time) > 20", "c"),
        ("time < '2020-01-01 06:00'", "a"),
        ("image_id IN (SELECT image_id FROM boxes WHERE height > 150)", "c"),
        ("false", ""),
    ],
)
def test_where(dataset, condition, expected):
    chosen = where(dataset, condition)
    assert chosen.images["image"].to_list() == [f"{name}.jpg" for name in expected]
    assert set(chosen.boxes["image_id"]) <= set(chosen.images["image_id"])


def test_where_works_on_a_subset(dataset):
    assert where(where(dataset, "image_id > 0"), "car = 1").images["image"].to_list() == ["c.jpg"]
    assert len(where(where(dataset, "false"), "car = 1")) == 0


def test_answers_are_plain_values(dataset):
    sql = "SELECT sum(car) n, 1.5 n, max(time) - min(time), list(car ORDER BY image) FROM images;"
    assert query(dataset, sql).rows() == [(3, 1.5, "20:00:00", [2, 0, 1])]


def test_a_mistake_lists_the_columns(dataset):
    with pytest.raises(BoxsiftError, match=r"(?s)wether.*Columns of images:.* weather,.*car_small"):
        where(dataset, "wether = 'rainy'")
    with pytest.raises(BoxsiftError, match="Conversion Error"):
        query(dataset, "SELECT CAST(weather AS INT) FROM images")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{folder}/other.csv')",
        "SELECT * FROM '{folder}/other.csv'",
        "SELECT * FROM read_text('{folder}/other.csv')",
        "SELECT * FROM glob('{folder}/*')",
        "COPY images TO '{folder}/new.csv'",
        "ATTACH '{folder}/new.db'",
        "SET enable_external_access = true",
        "SELECT 1; SELECT 2",
        "DROP VIEW images",
        "",
    ],
)
def test_a_query_touches_no_file(dataset, tmp_path, sql):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(BoxsiftError):
        query(dataset, sql.format(folder=tmp_path.as_posix()))
    assert [file.name for file in tmp_path.iterdir()] == ["other.csv"]


def test_a_condition_touches_no_file(dataset, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(BoxsiftError, match="can read only"):
        where(dataset, f"car IN (SELECT a FROM read_csv('{tmp_path.as_posix()}/other.csv'))")
