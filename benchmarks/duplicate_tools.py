"""Runs one tool on a folder of images, for duplicates.py: `duplicate_tools.py TOOL FOLDER`.

Each tool does its imports and loads any network, then yields once. From there it is timed until
it yields its pairs at its default setting. It may go on to yield pairs at other settings.
"""

import json
import sys
import time
from itertools import combinations
from pathlib import Path


def within(sets):
    return [pair for each in sets for pair in combinations(each, 2)]


def boxsift_all(folder, with_network=True):
    import boxsift
    from boxsift.analyses.auditing.duplicates import Thresholds, check_duplicates, check_with
    from boxsift.experiments.album import Album

    if with_network:
        import timm  # noqa: F401
    yield
    album = Album(boxsift.load(folder))
    if with_network:
        checked = check_duplicates(album, Thresholds(), backbone=None, device=None)
    else:
        checked = check_with(album, Thresholds(), None)
    yield "default", within(finding.images for finding in checked.findings)


def boxsift_pixels(folder):
    return boxsift_all(folder, with_network=False)


def cleanvision(folder):
    from cleanvision import Imagelab

    yield
    lab, kinds = Imagelab(str(folder), verbose=False), ("exact_duplicates", "near_duplicates")
    lab.find_issues({kind: {} for kind in kinds}, verbose=False)
    yield "default", within(each for kind in kinds for each in lab.info[kind]["sets"])


def scored(found):
    return [(one, other, score) for one, others in found.items() for other, score in others]


def imagededup_phash(folder):
    from imagededup.methods import PHash

    yield
    found = scored(PHash(verbose=False).find_duplicates(folder, scores=True))
    for most in (10, 8, 6, 4, 2):
        yield f"{most} bits", [pair for *pair, bits in found if bits <= most]


def resnet18():
    """The weights that boxsift uses, seeing whole images at their usual 224 pixels."""
    import timm
    from torchvision import transforms

    network = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
    normalise = transforms.Normalize(*(network.pretrained_cfg[key] for key in ("mean", "std")))
    steps = [transforms.Resize((224, 224)), transforms.ToTensor(), normalise]
    return network, transforms.Compose(steps)


def imagededup_cnn(folder):
    from imagededup.methods import CNN
    from imagededup.utils import CustomModel

    finder = CNN(verbose=False, model_config=CustomModel("resnet18", *resnet18()))
    yield
    found = scored(finder.find_duplicates(folder, scores=True))
    for least in range(90, 100):
        yield f"cosine 0.{least}", [pair for *pair, cosine in found if cosine >= least / 100]


def fiftyone(folder):
    import fiftyone as fo
    import fiftyone.brain as brain
    import torch
    from PIL import Image

    network, prepare = resnet18()
    dataset = fo.Dataset()  # which starts its database
    yield
    dataset.add_images_dir(str(folder))
    ids, paths = dataset.values(["id", "filepath"])
    with torch.inference_mode():
        vectors = [
            network(torch.stack([prepare(Image.open(path)) for path in paths[start : start + 8]]))
            for start in range(0, len(paths), 8)
        ]
    index = brain.compute_near_duplicates(dataset, embeddings=torch.cat(vectors).numpy())
    path_of = dict(zip(ids, paths, strict=True))
    for distance in (None, 0.25, 0.3, 0.33, 0.36, 0.39, 0.42):  # between unit vectors
        if distance:
            index.find_duplicates(thresh=distance)
        near = scored(index.neighbors_map)
        yield f"distance {index.thresh}", [(path_of[one], path_of[two]) for one, two, _ in near]


TOOLS = {
    "boxsift, pixels alone": boxsift_pixels,
    "boxsift, every rule": boxsift_all,
    "CleanVision": cleanvision,
    "imagededup, PHash": imagededup_phash,
    "imagededup, CNN": imagededup_cnn,
    "FiftyOne": fiftyone,
}

if __name__ == "__main__":
    steps = TOOLS[sys.argv[1]](Path(sys.argv[2]))
    next(steps)
    start = time.perf_counter()
    first = next(steps)
    seconds = time.perf_counter() - start
    settings = {
        setting: [[int(Path(name).stem) for name in pair] for pair in pairs]
        for setting, pairs in (first, *steps)
    }
    print("\n" + json.dumps([seconds, settings]))
