"""Files as users save them give the clean file's result, or a message that names the cause."""

import sys
from types import SimpleNamespace

import pytest

import boxsift
from boxsift import BoxsiftError, load
from boxsift.formats import recognition
from boxsift.formats.readers import FORMATS
from boxsift.formats.writers.job import IMAGE_FOLDERS
from boxsift.formats.yaml_files import parse_yaml

SIZE = (2000, 100)
ROW = "0 0.5 0.5 0.2 0.4\n"
HEADER = "image,class,xmin,ymin,xmax,ymax\n"
BOX = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>"
VOC = f"<annotation><object><name>目录</name>{BOX}</object></annotation>"
COCO = '{"images": [{"id": 1, "file_name": "%s"}], "annotations": []}'


@pytest.mark.parametrize(
    ("wrapper", "split"),
    [
        ("my_test_project", None),
        ("downloads/speed test", None),
        ("model_eval", None),
        ("train_station", None),
        ("test", "test"),
        ("test_images", "test"),
        ("my_test_project/val2017", "val"),
        ("VisDrone2019-DET-train", "train"),
    ],
)
def test_a_folder_round_everything_is_no_split_unless_it_says_so(make_files, wrapper, split):
    for labels in ({"labels/a.txt": ROW}, {"labels.json": COCO % "a.jpg"}, {}):
        files = {
            f"{wrapper}/{name}": each for name, each in ({"images/a.jpg": SIZE} | labels).items()
        }
        dataset = load(make_files(files | {"README.md": "Hello"}))
        assert dataset.images["split"].to_list() == [split]


@pytest.mark.parametrize(
    ("folder", "beside", "split"),
    [
        ("my_test_project", ["docs/plan.md"], None),
        ("my_test_project", ["cover.jpg"], None),
        ("my_test_project", ["docs/plan.jpg"], None),
        ("cars_test", ["cars_train/z.jpg"], "test"),
        ("cars_test", ["cars/y.jpg", "cars/z.jpg"], "test"),
    ],
)
def test_a_project_folder_with_something_beside_it(make_files, folder, beside, split):
    images = {f"{folder}/images/{name}.jpg": SIZE for name in "ab"}
    others = {name: SIZE if name.endswith("jpg") else "Hello" for name in beside}
    for labels in ({f"{folder}/labels/a.txt": ROW}, {}):
        splits = dict(load(make_files(images | others | labels)).images["image", "split"].rows())
        assert splits[f"{folder}/images/a.jpg"] == split


def test_splits_inside_a_project_folder(make_files):
    dataset = load(make_files({f"my_test/{name}/a.jpg": SIZE for name in ("extra", "test_set")}))
    assert dataset.images["split"].to_list() == [None, "test"]
    table = {"my_test/boxes.csv": HEADER + "a.jpg,car,1,1,9,9"}
    assert len(load(make_files(table | {"my_test/a.jpg": SIZE, "my_test/b.jpg": SIZE}))) == 1


@pytest.mark.parametrize(
    "content",
    [
        VOC.replace("<annotation>", '<annotation xmlns="urn:labels">'),
        VOC.replace("<", "<v:").replace("<v:/", "</v:").replace(">", ' xmlns:v="urn:labels">', 1),
        # These two characters are valid UTF-8 too, as two others.
        ('<?xml version="1.0" encoding="GB2312"?>' + VOC).encode("gb2312"),
        ("<?xml version='1.0' encoding='Shift_JIS'?>" + VOC)
        .replace("录", "&#24405;")
        .encode("sjis"),
        VOC.encode("utf-8-sig"),
        '<?xml version="1.0" encoding="utf-16"?>' + VOC,
    ],
    ids=["namespace", "prefix", "GB2312", "Shift JIS", "byte order mark", "as .NET saves it"],
)
def test_voc(make_files, boxes_of, content):
    dataset = load(make_files({"a.xml": content, "a.jpg": SIZE}))
    assert (boxes_of(dataset), dataset.problems) == ([("a.jpg", "目录", 10, 20, 40, 60)], ())


@pytest.mark.parametrize(
    ("files", "odd", "text"),
    [
        ({"labels/a.txt": ROW}, "labels/b.txt", ROW),
        ({"labels/train/a.txt": ROW}, "labels/val/b.txt", ROW),
        ({"labels/a.txt": ROW}, "data.yaml", "names: [car]"),
        ({"labels/a.txt": ROW}, "classes.txt", "car"),
        ({"train.json": COCO % "a.jpg"}, "val.json", COCO % "b.jpg"),
        ({"train.csv": HEADER + "a.jpg,car,1,1,9,9"}, "val.csv", HEADER + "b.jpg,car,1,1,9,9"),
        ({}, "boxes.csv", HEADER + "a.jpg,car,1,1,9,9"),
        ({}, "a.xml", VOC),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_labels_in_utf_16_never_pass_for_none(make_files, files, odd, text, encoding):
    images = {"images/a.jpg": SIZE, "images/b.jpg": SIZE}
    with pytest.raises(BoxsiftError, match=f"{odd.split('/')[-1]}.*not UTF-8 text"):
        load(make_files(files | images | {odd: text.encode(encoding)}))


@pytest.mark.parametrize("name", ["log.txt", "labels/log.txt", "requirements.txt", "conda.yml"])
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_note_in_another_encoding_is_no_label_file(make_files, name, encoding):
    files = {"images/a.jpg": SIZE, "labels/a.txt": ROW, "classes.txt": "\ufeffcar"}
    files[name] = "name: vélo==2.1".encode(encoding)
    dataset = load(make_files({f"my-labels/{name}": each for name, each in files.items()}))
    assert dataset.boxes["class"].to_list() == ["car"]


@pytest.mark.parametrize(
    "content", [f"# vélo\n{ROW}0 0.2 0.2 0.1 0.1".encode("cp1252"), f"{ROW}\ufeff0 0.2 0.2 0.1 0.1"]
)
def test_a_comment_in_latin_1_and_two_files_joined(make_files, content):
    assert load(make_files({"a.jpg": SIZE, "a.txt": content})).boxes.height == 2


def test_plain_xml_may_declare_any_encoding(make_files):
    xml = '<?xml version="1.0" encoding="ANSI"?>' + VOC.replace("目录", "car")
    assert load(make_files({"a.xml": xml, "a.jpg": SIZE})).classes == ("car",)


def test_a_class_in_another_encoding_is_not_garbled(make_files):
    row = "vélo 0 0 1 1.0 2.0 30.0 40.0 1 1 1 1 1 1 1\n"
    with pytest.raises(BoxsiftError, match=r"a\.txt, line 1: not UTF-8"):
        load(make_files({"label_2/a.txt": row.encode("cp1252")}))


@pytest.mark.parametrize("name", ["annotations.xml", "export.json", "boxes.csv"])
def test_an_empty_label_file_is_no_unlabelled_set(make_files, name):
    with pytest.raises(BoxsiftError, match=f"{name} is empty.*--format images"):
        load(make_files({name: "", "a.jpg": SIZE}))


@pytest.mark.parametrize(
    "cells", ['"1,100",1,"1,150.5"', "1 100,1,1 150.5", '"1.100,0",1,"1.150,5"']
)
def test_thousands_in_a_table_of_boxes(make_files, boxes_of, cells):
    table = f"```csv\n{HEADER}a.jpg,car,{cells},9\n"
    table += 'a.jpg,car,"10,5",1,20,9\n```' if "1.100" in cells else "a.jpg,car,10.5,1,20,9\n```"
    assert boxes_of(load(make_files({"boxes.csv": table, "a.jpg": SIZE}))) == [
        ("a.jpg", "car", 1100, 1, 1150.5, 9),
        ("a.jpg", "car", 10.5, 1, 20, 9),
    ]


def test_a_corner_that_could_be_two_numbers(make_files):
    with pytest.raises(BoxsiftError, match="xmax '1,150' may have a decimal or a thousands comma"):
        load(make_files({"boxes.csv": HEADER + 'a.jpg,car,1,1,"1,150",9'}))


def test_corners_with_three_decimals(make_files, boxes_of):
    table = HEADER.replace(",", ";") + "a.jpg;car;120,250;100,500;320,500;190,750"
    dataset = load(make_files({"boxes.csv": table, "a.jpg": (400, 200)}))
    assert boxes_of(dataset) == [("a.jpg", "car", 120.25, 100.5, 320.5, 190.75)]


def test_a_total_is_no_image_of_open_images(make_files):
    table = "ImageID,LabelName,XMin,XMax,YMin,YMax\na,car,0.1,0.5,0.1,0.5\nTotal,,0.1,0.5,0.1,0.5"
    assert load(make_files({"boxes.csv": table})).images["image"].to_list() == ["a.jpg"]


def test_one_value_in_several_spellings(make_files, problems_of):
    values = ["FOG", "fog", "fog.", "ｆｏｇ"]
    frames = [{"name": f"{n}.jpg", "attributes": {"timeofday": v}} for n, v in enumerate(values)]
    dataset = load(make_files({"frames.json": frames}))
    assert dataset.images["timeofday"].to_list() == ["fog"] * 4
    assert "'FOG' is taken as 'fog'" in problems_of(dataset)


def test_signs_and_codes_keep_their_case(make_files):
    values = ["A", "a", "B1", "b1", "2", "²"]
    frames = [{"name": f"{n}.jpg", "attributes": {"timeofday": v}} for n, v in enumerate(values)]
    assert load(make_files({"frames.json": frames})).images["timeofday"].to_list() == values
    table = HEADER + "".join(f"a.jpg,{value},1,1,9,9\n" for value in values)
    assert set(load(make_files({"boxes.csv": table})).classes) == set(values)


@pytest.mark.parametrize("values", [["fold1", "fold2"], ["freight train", "tram"]])
def test_a_column_that_only_has_the_name_of_splits(make_files, values):
    table = f"set,{HEADER}" + "".join(f"{v},{n}.jpg,car,1,1,9,9\n" for n, v in enumerate(values))
    assert load(make_files({"boxes.csv": table})).images["set"].to_list() == values


def test_an_odd_word_does_not_undo_a_column_of_splits(make_files):
    def splits(word):
        files = {
            "data/a.jpg": SIZE,
            "data/b.jpg": SIZE,
            "more.csv": f"image,split\na,test\nb,{word}",
        }
        root = make_files(files)
        return load(root / "data", attributes=root / "more.csv").images["split"].to_list()

    assert splits("N/A") == splits("UNASSIGNED") == ["test", None]
    with pytest.raises(BoxsiftError, match="line 3: the split 'holdout' is not train, val or test"):
        splits("holdout")


def test_class_names_in_a_dataset_card(make_files):
    card = "- name: objects\n  class_label:\n    names:\n      '0': 'it''s'\n      '1': no\n"
    row = {"file_name": "a.jpg", "objects": {"bbox": [[1, 1, 9, 9]], "category": [0]}}
    assert load(make_files({"README.md": card, "metadata.jsonl": row})).classes == ("it's", "no")


def test_a_repeated_yaml_key_is_refused_except_where_trainers_take_the_last(make_files):
    with pytest.raises(BoxsiftError, match="map, line 2: 'car' is given twice"):
        parse_yaml("map", "car: [van]\ncar: [taxi]")
    assert load(make_files({"a.txt": ROW, "data.yaml": "names: [a]\nnames: [b]"})).classes == ("b",)


def test_detections_name_a_class_in_another_unicode_form(make_files):
    found = [{"image_id": "a.jpg", "category_id": "ve\u0301lo ", "bbox": [1, 1, 8, 8], "score": 1}]
    root = make_files({"data/l.csv": HEADER + "a.jpg,v\u00e9lo,1,1,9,9", "found.json": found})
    assert boxsift.evaluate(root / "data", root / "found.json").ap == 1


def test_a_new_format_is_one_module_and_one_line(make_files, tmp_path, monkeypatch, boxes_of):
    import polars as pl

    from boxsift.formats.assembling import assemble

    def write(job):
        boxes = job.boxes.join(job.images.select("image_id", "name"), on="image_id")
        boxes.select("name", "class", "x1", "y1", "x2", "y2").write_ipc(job.folder("") / "l.mine")

    def read(source, files):
        boxes = pl.read_ipc(source.root / files[0]).with_row_index("image_id")
        images = boxes.select(image="name", label_file=pl.lit(files[0]))
        return assemble(source, "mine", images, boxes.drop("name"))

    reader = SimpleNamespace(SUFFIXES=("mine",), recognise=lambda s: s.files("mine"), read=read)
    monkeypatch.setitem(sys.modules, "boxsift.formats.readers.mine", reader)
    monkeypatch.setitem(sys.modules, "boxsift.formats.writers.mine", SimpleNamespace(write=write))
    monkeypatch.setattr(recognition, "FORMATS", ("mine", *FORMATS))
    monkeypatch.setitem(IMAGE_FOLDERS, "mine", IMAGE_FOLDERS["coco"])
    boxsift.convert(make_files({"a.xml": VOC, "a.jpg": SIZE}), to="mine", out=tmp_path)
    assert boxes_of(load(tmp_path)) == [("images/train/a.jpg", "目录", 10, 20, 40, 60)]
