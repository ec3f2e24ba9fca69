"""Each of the smaller readers on the layout that its tool or publisher gives."""

import polars as pl
import pytest

from boxsift import BoxsiftError, load

SIZE = (200, 100)
BOX = (10, 20, 40, 60)
KITTI_ROW = "{} 0.00 0 -1.5 10.00 20.00 40.00 60.00 1.5 1.6 3.9 0.4 1.4 69.4 -1.5\n"


def test_kitti_download(make_files, boxes_of):
    files = {
        f"{folder}/000000.png": SIZE
        for folder in ("training/image_2", "training/image_3", "testing/image_2")
    }
    files["training/label_2/000000.txt"] = KITTI_ROW.format("fire truck") + KITTI_ROW.format(
        "DontCare"
    )
    files["training/calib/000000.txt"] = "P0:" + " 1.0" * 12
    files |= {"ImageSets/val.txt": "000000", "ImageSets/test.txt": "000000"}
    dataset = load(make_files(files))
    image = "training/image_2/000000.png"
    assert boxes_of(dataset) == [(image, "fire truck", *BOX), (image, None, *BOX, "ignore")]
    assert (dataset.images["split"].to_list(), dataset.classes) == (["val"], ("fire truck",))


def test_kitti_tracking(make_files):
    files = {"training/label_02/0001.txt": "1 7 " + KITTI_ROW.format("Car")}
    dataset = load(
        make_files(files | {f"training/image_02/0001/00000{n}.png": SIZE for n in (0, 1)})
    )
    assert dataset.images.select("sequence", "frame", "width").rows() == [
        ("0001", 0, 200),
        ("0001", 1, 200),
    ]
    assert dataset.boxes.select("image_id", "track").rows() == [(1, "7")]


def test_visdrone_regions(make_files, boxes_of):
    rows = "10,20,30,40,1,4,0,1,\r\n10,20,30,40,0,0,0,0\n10,20,30,40,0,9,0,0\n"
    root = make_files({"VisDrone2019-DET-test-dev/annotations/a.txt": rows})
    dataset = load(root)
    assert [box[1:] for box in boxes_of(dataset)] == [
        ("car", *BOX),
        (None, *BOX, "ignore"),
        ("bus", *BOX, "ignore"),
    ]
    assert dataset.images["split"].to_list() == ["test"]


def test_visdrone_video(make_files, boxes_of):
    files = {
        "annotations/uav01.txt": "2,5,10,20,30,40,1,4,0,0\n",
        "sequences/uav01/0000002.jpg": SIZE,
    }
    dataset = load(make_files(files))
    assert boxes_of(dataset) == [("sequences/uav01/0000002.jpg", "car", *BOX)]
    assert dataset.images.select("sequence", "frame").rows() == [("uav01", 2)]


def test_uavdt_download(make_files, boxes_of):
    files = {f"UAV-benchmark-M/M0101/img00000{n}.jpg": SIZE for n in (1, 2, 3)}
    files |= {
        "MOTD/GT/M0101_gt_whole.txt": "1,1,10,20,30,40,1,1,3\n",
        "MOTD/GT/M0101_gt.txt": "1,1,10,20,30,40,1,1,-1\n",
        "MOTD/GT/M0101_gt_ignore.txt": "2,9,10,20,30,40,1,-1,-1\n",
        "MOTD/GT/M0202_gt_whole.txt": "3,1,10,20,30,40,1,1,1\n",
        "M_attr/train/M0101_attr.txt": "0,1,0,0,1,0,1,1,0,0",
        "M_attr/test/M0202 _attr.txt": "1,0,0,1,0,0,0,0,1,1",
    }
    dataset = load(make_files(files))
    assert boxes_of(dataset) == [
        ("UAV-benchmark-M/M0101/img000001.jpg", "bus", *BOX),
        ("UAV-benchmark-M/M0101/img000002.jpg", None, *BOX, "ignore"),
        ("M0202/img000003.jpg", "car", *BOX),
    ]
    assert dataset.images.select("split", "group", "frame", *dataset.attributes).rows()[2:] == [
        ("train", "M0101", 3, "night", "medium", "front+side", "short"),
        ("test", "M0202", 3, "daylight", "low", "bird", "long"),
    ]


def test_detrac_regions_cover_every_frame(make_files, boxes_of):
    box = '<box left="10" top="20" width="30" height="40"/>'
    xml = (
        '<sequence name="MVI_1"><sequence_attribute sence_weather="night"/>'
        f'<ignored_region>{box}</ignored_region><frame num="2"><target_list><target id="1">{box}'
        '<attribute vehicle_type="van"/></target></target_list></frame></sequence>'
    )
    first, second = (f"Insight-MVT_Annotation_Train/MVI_1/img0000{n}.jpg" for n in (1, 2))
    dataset = load(
        make_files({"DETRAC-Train-Annotations-XML/MVI_1.xml": xml, first: SIZE, second: SIZE})
    )
    assert boxes_of(dataset) == [
        (first, None, *BOX, "ignore"),
        (second, "van", *BOX),
        (second, None, *BOX, "ignore"),
    ]
    assert dataset.images.select("split", "weather").rows() == [("train", "night")] * 2


def test_cvat_shapes(make_files, boxes_of, problems_of):
    xml = """<annotations><version>1.1</version>
      <image id="0" name="a.jpg" subset="Validation" width="200" height="100">
        <box label="turned" xtl="5" ytl="25" xbr="45" ybr="55" rotation="90"/>
        <polygon label="polygon" points="10,20;40,30;20,60"/>
        <ellipse label="ellipse" cx="25" cy="40" rx="20" ry="15" rotation="90"/>
        <mask label="mask" left="10" top="20" width="30" height="40" rle="1"/>
        <points label="dot" points="1,1"/>
        <tag label="scene"><attribute name="weather">fog</attribute></tag>
      </image></annotations>"""
    dataset = load(make_files({"annotations.xml": xml, "images/Validation/a.jpg": SIZE}))
    assert [box[1:] for box in boxes_of(dataset)] == [
        (n, *BOX) for n in ("turned", "polygon", "ellipse", "mask")
    ]
    assert dataset.images.select("split", *dataset.attributes).rows() == [("val", "fog")]
    assert "1 shape of points or lines" in problems_of(dataset)


def test_cvat_tracks(make_files, boxes_of):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="40" ybr="60"/>'
    xml = f"""<annotations><meta><task><id>1</id><name>clip</name><start_frame>0</start_frame>
      <stop_frame>2</stop_frame><original_size><width>200</width><height>100</height>
      </original_size></task></meta>
      <track id="4" label="car">{box.format(1, 0)}{box.format(2, 1)}</track></annotations>"""
    dataset = load(make_files({"annotations.xml": xml, "images/frame_000001.PNG": SIZE}))
    assert boxes_of(dataset) == [("images/frame_000001.PNG", "car", *BOX)]
    assert dataset.images.select("sequence", "frame", "width").rows() == [
        ("clip", n, 200) for n in range(3)
    ]


def region(**value):
    size = {"original_width": 200, "original_height": 100}
    return {
        "from_name": "label",
        "to_name": "image",
        "type": "rectanglelabels",
        **size,
        "value": value,
    }


def test_label_studio(make_files, boxes_of):
    # 40 x 30 pixels, turned a quarter clockwise about its top left corner at (40, 20).
    turned = region(x=20, y=20, width=20, height=30, rotation=90, rectanglelabels=["car"])
    choice = {"from_name": "weather", "type": "choices", "value": {"choices": ["rain"]}}
    annotations = [
        {"result": [region(x=1, y=1, width=5, height=5, rectanglelabels=["bus"])]},
        {"result": [turned, choice], "ground_truth": True},
    ]
    tasks = [
        {"data": {"image": "/data/upload/3/0a1b2c3d-my%20car.jpg"}, "annotations": annotations},
        {"data": {"image": "skipped.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
    ]
    dataset = load(make_files({"project.json": tasks, "photos/my car.jpg": SIZE}))
    assert boxes_of(dataset) == [("photos/my car.jpg", "car", *BOX)]
    assert dataset.images["weather"].to_list() == ["rain"]


def test_label_studio_minimal(make_files, boxes_of):
    box = {"x": 5, "y": 20, "width": 15, "height": 40, "rectanglelabels": ["car"]}
    tasks = [{"image": "/data/local-files/?d=set/a.jpg", "label": [box]}]
    assert boxes_of(load(make_files({"min.json": tasks, "a.jpg": SIZE}))) == [
        ("a.jpg", "car", *BOX)
    ]


def test_labelme(make_files, boxes_of):
    shapes = [
        {"label": "car", "points": [[40, 60], [10, 20]], "shape_type": "rectangle"},
        {"label": "ball", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
        {"label": "__ignore__", "points": [[10, 20], [40, 30], [20, 60]]},
    ]
    labels = {"shapes": shapes, "imagePath": "..\\photos\\b.jpg", "flags": {"night": True}}
    dataset = load(make_files({"json/a.json": labels, "photos/b.jpg": SIZE}))
    assert [box[1:] for box in boxes_of(dataset)] == [
        ("car", *BOX),
        ("ball", 45, 45, 55, 55),
        (None, *BOX, "ignore"),
    ]
    assert dataset.images.select("image", "night").rows() == [("photos/b.jpg", "true")]


def test_open_images_partial_download(make_files, boxes_of, problems_of):
    rows = "".join(
        f"{name},/m/0k4j,0.05,0.2,0.2,0.6,{group}\n"
        for name, group in zip("aabcd", (-1, 1, 0, 0, 0), strict=True)
    )
    files = {
        "validation-annotations-bbox.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n"
        + rows,
        "class-descriptions-boxable.csv": "/m/0k4j,Car\n/m/01bjv,Bus\n",
        "validation/a.jpg": SIZE,
    }
    dataset = load(make_files(files))
    assert boxes_of(dataset) == [
        ("validation/a.jpg", "Car", *BOX),
        ("validation/a.jpg", "Car", *BOX, "ignore"),
    ]
    assert "3 images not downloaded" in problems_of(dataset)


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,car,10,20,40,60\n",
        "My boxes;;;;;\n\nImage;Label;X;Y;Width;Height\na;car;10,0;20;30;40\n;;;;;\n",
        "path\tx0\ty0\tx1\ty1\tcategory\r\nC:\\set\\a.jpg\t10\t20\t40\t60\tcar\r\n",
        "image,class,x_center,y_center,w,h\na.jpg,car,0.125,0.4,0.15,0.4\n",
        'image_id,width,height,bbox,label\na,200,100,"[10.0, 20.0, 30.0, 40.0]",car\n',
        "a.jpg,10,20,40,60,car\n",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "car,10,20,30,40,a.jpg,200,100",
    ],
)
def test_tables_of_boxes(make_files, boxes_of, table):
    dataset = load(make_files({"boxes.csv": table, "a.jpg": SIZE}))
    assert (boxes_of(dataset), dataset.attributes) == ([("a.jpg", "car", *BOX)], ())
    assert (dataset.format, dataset.problems) == ("csv", ())


def test_a_tables_other_columns(make_files):
    table = "image,class,x1,y1,x2,y2,split,Altitude,colour\n"
    table += (
        "a.jpg,car,1,1,5,5,Valid,60,red\na.jpg,car,2,2,6,6,Valid,60,blue\nb.jpg,,,,,,train,80,\n"
    )
    dataset = load(make_files({"boxes.csv": table}))
    assert dataset.images.select("split", *dataset.attributes).rows() == [
        ("val", 60),
        ("train", 80),
    ]
    assert (dataset.boxes.height, len(dataset.problems)) == (2, 1)


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": [[10, 20, 30, 40]], "categories": [1]},
        {"bbox": [[10, 20, 30, 40]], "category": ["bus"]},
        [{"bbox": [10, 20, 30, 40], "label": 1}],
    ],
)
def test_hf_imagefolder(make_files, boxes_of, objects):
    card = "- name: objects\n  dtype:\n    class_label:\n"
    card += "      names:\n        '0': car\n        '1': bus\n"
    row = {"file_name": "a.jpg", "objects": objects, "height": 100, "altitude": 60}
    files = {"validation/metadata.jsonl": row, "validation/a.jpg": SIZE, "README.md": card}
    dataset = load(make_files(files))
    assert boxes_of(dataset) == [("validation/a.jpg", "bus", *BOX)]
    assert dataset.images.select("split", *dataset.attributes).rows() == [("val", 60)]
    assert dataset.classes == ("car", "bus")


def test_hf_corners_are_told_by_not_fitting(make_files):
    boxes = [[100 + n, 50, 190, 90] for n in range(5)]
    row = {"file_name": "a.jpg", "objects": {"bbox": boxes, "categories": [0] * 5}}
    dataset = load(make_files({"metadata.jsonl": row, "a.jpg": SIZE}))
    assert dataset.boxes.select(pl.col("x2", "y2").unique()).rows() == [(190, 90)]


def test_hf_lists_of_unequal_length(make_files):
    row = {"file_name": "a.jpg", "objects": {"bbox": [[1, 1, 2, 2]], "categories": []}}
    with pytest.raises(BoxsiftError, match=r"metadata\.jsonl, line 1: `objects` must hold lists"):
        load(make_files({"metadata.jsonl": row}))


def test_a_typed_table(make_files):
    rows = [
        "a.jpg,v\u00e9lo,1,1,5,5",
        "a.jpg,ve\u0301lo ,2,2,6,6",
        "a.jpg,VÉLO,3,3,7,7",
        "Total,,6,6,18,18",
    ]
    dataset = load(make_files({"boxes.csv": "\r".join(["image,class,x1,y1,x2,y2", *rows])}))
    assert (len(dataset), dataset.boxes["class"].to_list()) == (1, ["v\u00e9lo"] * 3)


@pytest.mark.parametrize("minimal", [False, True])
def test_label_studio_counts_an_object_once(make_files, boxes_of, problems_of, minimal):
    def box(x, name="car"):
        return {"x": x, "y": 20, "width": 15, "height": 40, "rectanglelabels": [name]}

    work = [[box(5)], [box(7), box(6), box(5, "bus"), box(50)]]
    annotations = [{"result": [region(**each) for each in boxes]} for boxes in work]
    tasks = [{"data": {"image": "a.jpg"}, "annotations": annotations}]
    if minimal:
        tasks = [{"image": "a.jpg", "label": boxes} for boxes in work]
    dataset = load(make_files({"project.json": tasks, "a.jpg": SIZE}))
    found = [box[1:3] for box in boxes_of(dataset)]
    assert found == [("car", 10), ("car", 14), ("bus", 10), ("car", 100)]
    assert "1 box that an earlier annotation has too" in problems_of(dataset)


@pytest.mark.parametrize(
    "table",
    [
        "frame,xmin,xmax,ymin,ymax,class_id\na.jpg,10,40,20,60,car\n",
        "xmin;xmax;ymin;ymax;Frame;Label\n10;40;20;60;a.jpg;car\n",
        "picture,name,xmin,ymin,xmax,ymax\na.jpg,car,10,20,40,60\n",
    ],
)
def test_a_column_of_file_names_is_the_image_whatever_its_header(make_files, boxes_of, table):
    dataset = load(make_files({"labels.csv": table, "a.jpg": SIZE}))
    assert (len(dataset), boxes_of(dataset)) == (1, [("a.jpg", "car", *BOX)])


@pytest.mark.parametrize(("folder", "images"), [("train", 2), ("photos", 1)])
def test_images_without_rows_are_empty_only_in_a_splits_folder(make_files, folder, images):
    files = {f"{folder}/{name}.jpg": SIZE for name in "ab"}
    files["train.csv"] = 'image_id,bbox\na,"[10, 20, 30, 40]"\n'
    assert len(load(make_files(files))) == images


def test_small_coco_files_without_images_have_splits(make_files):
    def labels(name):
        return {"images": [{"id": 1, "file_name": name}], "annotations": []}

    files = {"instances_train.json": labels("a.jpg"), "instances_val.json": labels("b.jpg")}
    assert load(make_files(files)).images["split"].to_list() == ["train", "val"]


@pytest.mark.parametrize(
    ("table", "count"),
    [
        ('image,class,bbox\na b.jpg,car,"[[10,20,30,40], [10,20,30,40]]"\n', 2),
        ('image,class,bbox\na b.jpg,car,"(10,0; 20,0; 30,0; 40,0)"\n', 1),
        ("image,class,x,y,w,h\na%20b.jpg,car,10,20,30,40\n", 1),
        ("a b.jpg,10,20,40,60,car,200,100\n", 1),
    ],
)
def test_tables_as_tools_write_them(make_files, boxes_of, table, count):
    dataset = load(make_files({"boxes.csv": table, "a b.jpg": SIZE}))
    assert boxes_of(dataset) == [("a b.jpg", "car", *BOX)] * count


@pytest.mark.parametrize(
    "expected", [[("train/1.jpg", "train"), ("val/1.jpg", "val")], [("1.jpg", "val")]]
)
def test_a_name_in_two_splits_of_a_table(make_files, expected):
    table = "image,Split,x1,y1,x2,y2\n1.jpg,train,10,20,40,60\n1.jpg,val,5,5,9,9\n"
    dataset = load(make_files({"boxes.csv": table} | {name: SIZE for name, _ in expected}))
    assert (dataset.images["image", "split"].rows(), dataset.boxes.height) == (expected, 2)
