from types import SimpleNamespace

import pytest

from boxsift.analyses.pooling.label_map import outcomes, settle
from boxsift.analyses.pooling.map_file import read_map
from boxsift.errors import BoxsiftError

NAMES = ["Van", "mini_bus", "car", "no", "tree"]
EXPECTED = {"Van": "car", "mini_bus": "car", "car": "car", "no": None, "tree": None}


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_map(tmp_path / name, ["a", "b"])


def becomes(rules, **classes):
    sources = {
        name: SimpleNamespace(label_map=None, classes=names) for name, names in classes.items()
    }
    stored, pooled = settle(rules, sources)
    return pooled, *(outcomes(stored, names, name) for name, names in classes.items())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.csv", "from,to\nvan,car\nMinibus,car\nno,\n"),
        ("map.csv", "\ufeffOur classes\r\n\r\nTo;From\r\ncar;van\r\ncar;minibus\r\n;\r\n"),
        ("map.txt", "van\tcar\nminibus\tcar\n"),
        ("map.csv", "source,target\nvan,car\nminibus,car\n"),
        ("map.csv", "new_name,old_name\ncar,van\ncar,minibus\n"),
        ("map.yaml", "van: car\nminibus: car\nno: null\n"),
        ("map.yml", "car: [van, minibus]\n"),
        ("map.json", '{"a": {"van": "car", "minibus": "car"}, "no": null}'),
    ],
)
def test_ways_to_write_one_map(tmp_path, name, text):
    assert becomes(read(tmp_path, name, text), a=NAMES) == (["car"], EXPECTED)


def test_a_rule_for_one_source_and_a_rule_for_the_rest(tmp_path):
    rules = read(tmp_path, "map.csv", "source,from,to\nb,other,person\n,other,car\n,*,*\n,tree,\n")
    assert becomes(rules, b=["other", "Dog"], a=["other", "dog", "tree"]) == (
        ["person", "car", "Dog"],
        {"other": "person", "Dog": "Dog"},
        {"other": "car", "dog": "Dog", "tree": None},
    )


def test_a_stored_map_adds_no_class_for_a_target():
    stored, _ = settle(read_map(None, []), {"a": SimpleNamespace(label_map=None, classes=["Car"])})
    assert outcomes(stored, ["car", "dog"]) == {"car": "Car", "dog": None}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("map.csv", "from,to\nvan,car\nVan,truck\n", "line 3: 'Van' is mapped to both"),
        ("map.csv", "source,from,to\nc,van,car\n", "line 2: no source is called 'c'"),
        ("map.csv", "a,b,c\nd,e,f\n", "expected the columns"),
        ("map.csv", "from,to\n,car\n", "line 2: the class to map from is missing"),
        ("map.yaml", "- van\n", "expected entries"),
        ("map.yaml", "a: [", "broken YAML"),
        ("map.json", '{"van": 3.5}', "must map to a class name"),
    ],
)
def test_unclear_maps_are_refused(tmp_path, name, text, message):
    with pytest.raises(BoxsiftError, match=message):
        read(tmp_path, name, text)
