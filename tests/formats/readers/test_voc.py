import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from boxsift import BoxsiftError, load
from boxsift.formats.readers.voc_parsing import parse_files, parse_whole

CORNERS = "<xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax>"
CAR = f"<object><name>car</name><bndbox>{CORNERS}</bndbox></object>"
PART = "<part><name>wheel</name><bndbox>" + CORNERS.replace("1<", "5<") + "</bndbox></part>"
SPELLINGS = [
    CAR,
    CAR.replace("><", ">\r\n\t<").replace(">11<", "> 11.0 <"),
    CAR.replace(">21<", ">21,0<"),
    CAR.replace(CORNERS, "<xmin>11</xmin><xmax>40</xmax><ymin>21</ymin><ymax>60</ymax>"),
    CAR.replace(CORNERS, "<xmin>40</xmin><ymin>60</ymin><xmax>11</xmax><ymax>21</ymax>"),
    CAR.replace("<name>", PART + "<name>"),
    CAR.replace("</object>", PART + "</object>"),
    CAR.replace("<object>", '<object id="1">').replace("car", "<![CDATA[car]]>"),
    CAR.replace("car", "c&#97;r") + "<owner><name>somebody</name></owner>",
    CAR + f"<!-- {CAR.replace('car', 'bus')} -->",
    f"<objects>{CAR}</objects>",
    "<object><name>car</name><polygon><pt><x>10</x><y>20</y></pt><pt><x>40</x><y>60</y></pt>"
    "</polygon></object>",
]


def voc(objects=CAR, name="a.jpg", size=(200, 100)):
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{name}</filename>{sides}{objects}</annotation>"


@pytest.mark.parametrize("objects", SPELLINGS)
def test_spellings_of_one_object(make_files, boxes_of, objects):
    dataset = load(make_files({"a.xml": "\ufeff" + voc(objects), "a.jpg": (200, 100)}))
    assert boxes_of(dataset) == [("a.jpg", "car", 10, 20, 40, 60)]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SPELLINGS), max_size=3), st.integers(0, 500), st.integers(0, 12))
def test_the_fast_parser_agrees_with_the_xml_parser(objects, start, length):
    text = voc("".join(objects))
    contents = [text.encode(), (text[:start] + text[start + length :]).encode()]
    (images, boxes), (whole_images, whole_boxes) = (
        parse_files(contents),
        parse_whole(contents, [0, 1]),
    )
    assert_frame_equal(images, whole_images.drop("image_id"))
    assert_frame_equal(boxes, whole_boxes)


def test_the_devkit(make_files):
    files = {}
    for year, names in (("2007", "abc"), ("2012", "ab")):
        for name in names:
            files[f"VOC{year}/Annotations/{name}.xml"] = voc(name=f"{name}.jpg")
            files[f"VOC{year}/JPEGImages/{name}.jpg"] = (200, 100)
            files[f"VOC{year}/SegmentationClass/{name}.png"] = (200, 100)
    lists = {"2007/ImageSets/Main/trainval": "a\nb", "2007/ImageSets/Main/val": "b"}
    lists |= {"2007/ImageSets/Main/test": "c", "2007/ImageSets/Main/car_val": "a  1"}
    lists |= {"2012/ImageSets/Main/val": "a", "2012/ImageSets/Main/train": "b"}
    lists |= {"2012/ImageSets/Segmentation/val": "b"}
    images = load(
        make_files(files | {f"VOC{name}.txt": text for name, text in lists.items()})
    ).images
    assert images["split"].to_list() == ["train", "val", "test", "val", "train"]
    assert images["image"].str.contains("JPEGImages").all()


def test_fields_are_kept(make_files):
    objects = CAR.replace("</object>", f"<difficult>1</difficult>{PART}{PART}</object>")
    dataset = load(make_files({"a.xml": voc(objects + "<segmented>1</segmented>")}))
    extra = json.loads(dataset.boxes[0, "extra"])
    assert (extra["difficult"], [part["name"] for part in extra["part"]]) == ("1", ["wheel"] * 2)
    assert json.loads(dataset.images[0, "extra"]) == {"segmented": "1"}


def test_the_files_own_name_counts_before_filename(make_files):
    files = {"a.xml": voc(name="b.jpg"), "label.xml": voc(name="C:\\old\\c.png", size=(0, 0))}
    images = load(make_files(files | dict.fromkeys(["a.JPG", "b.jpg", "c.png"], (200, 100)))).images
    assert images.select("image", "width").rows() == [
        ("a.JPG", 200),
        ("c.png", 200),
        ("b.jpg", 200),
    ]


def test_a_declared_encoding_is_followed(make_files):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>' + voc(CAR.replace("car", "vélo"))
    assert load(make_files({"a.xml": text.encode("latin-1")})).classes == ("vélo",)


def test_a_broken_file_is_not_an_empty_image(make_files, problems_of):
    files = {"a.xml": voc(), "b.xml": voc()[:-20], "c.xml": ""}
    dataset = load(make_files(files | {f"{name}.jpg": (200, 100) for name in "abc"}))
    assert dataset.images["image"].to_list() == ["a.jpg", "c.jpg"]
    assert "b.xml: 1 label file that is broken" in problems_of(dataset)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]>' + voc(name="&e;"), "defines entities"),
        (voc("<a>" * 5000 + "</a>" * 5000), "100 levels of nesting"),
    ],
    ids=["entities", "depth"],
)
def test_limits(make_files, text, cause):
    with pytest.raises(BoxsiftError, match=cause):
        load(make_files({"a.xml": text}))
