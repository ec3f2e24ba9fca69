"""How each tool loads and converts a dataset. `loading.py` runs this once for each measurement.

    python loading_tools.py TOOL FORMAT FOLDER [TO OUT]

Each function imports its tool, and returns a function that does the work and counts the boxes.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

COCO_FILE = "annotations/instances_train.json"


def boxsift(source, folder, to, out):
    from boxsift import convert, load

    if to:
        return lambda: convert(folder, to=to, out=out, images=False).to_dict()["boxes"]
    return lambda: load(folder).boxes.height


def globox(source, folder, to, out):
    from globox import AnnotationSet

    def work():
        if source == "coco":
            labels = AnnotationSet.from_coco(folder / COCO_FILE)
        elif source == "yolo":
            images = folder / "images/train"
            labels = AnnotationSet.from_yolo_v5(folder / "labels/train", image_folder=images)
        else:
            labels = AnnotationSet.from_pascal_voc(folder / "Annotations")
        if to == "coco":
            labels.save_coco(out / "labels.json", auto_ids=True)
        elif to == "yolo":
            labels.save_yolo_v5(out, label_to_id={f"class{n}": n for n in range(10)})
        elif to:
            labels.save_pascal_voc(out)
        return labels.nb_boxes()

    return work


def supervision(source, folder, to, out):
    from supervision import DetectionDataset

    def work():
        reader, *paths = {
            "coco": (DetectionDataset.from_coco, "images/train", COCO_FILE),
            "yolo": (DetectionDataset.from_yolo, "images/train", "labels/train", "data.yaml"),
            "voc": (DetectionDataset.from_pascal_voc, "JPEGImages", "Annotations"),
        }[source]
        dataset = reader(*(str(folder / path) for path in paths))
        if to == "coco":
            dataset.as_coco(annotations_path=str(out / "labels.json"))
        elif to:
            writer = dataset.as_yolo if to == "yolo" else dataset.as_pascal_voc
            writer(annotations_directory_path=str(out))
        return sum(map(len, dataset.annotations.values()))

    return work


def datumaro(source, folder, to, out):
    from datumaro import Dataset

    names = {"coco": "coco_instances", "yolo": "yolo", "voc": "voc_detection"}

    def work():
        dataset = Dataset.import_from(str(folder), names[source])
        boxes = sum(len(item.annotations) for item in dataset)
        if to:
            dataset.export(str(out), names[to], save_media=False)
        return boxes

    return work


def fiftyone(source, folder, to, out):
    """Its importers and exporters alone, which spares it the work of filling its database."""
    from fiftyone.utils import coco, voc, yolo

    def importer():
        if source == "yolo":
            return yolo.YOLOv5DatasetImporter(str(folder), yaml_path="data.yaml", split="train")
        kind, images, labels = {
            "coco": (coco.COCODetectionDatasetImporter, "images/train", COCO_FILE),
            "voc": (voc.VOCDetectionDatasetImporter, "JPEGImages", "Annotations"),
        }[source]
        only_boxes = {"label_types": ["detections"]} if source == "coco" else {}
        return kind(str(folder), data_path=images, labels_path=labels, **only_boxes)

    def work():
        with importer() as reader:
            samples = list(reader)
        if to:
            kind = {
                "coco": coco.COCODetectionDatasetExporter,
                "yolo": yolo.YOLOv4DatasetExporter,
                "voc": voc.VOCDetectionDatasetExporter,
            }[to]
            with kind(str(out), export_media=False) as writer:
                for path, metadata, labels in samples:
                    writer.export_sample(path, labels, metadata=metadata)
        return sum(len(labels.detections) for _, _, labels in samples)

    return work


def main(tool, source, folder, to=None, out=None):
    if out and tool != "boxsift":
        Path(out).mkdir()
    tools = {f.__name__: f for f in (boxsift, globox, supervision, datumaro, fiftyone)}
    with contextlib.redirect_stdout(sys.stderr):
        work = tools[tool](source, Path(folder), to, out and Path(out))
    print("ready", flush=True)
    with contextlib.redirect_stdout(sys.stderr):
        start = time.perf_counter()
        boxes = work()
        seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "boxes": boxes}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
