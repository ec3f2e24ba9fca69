"""Made-up datasets, and results of every kind that took no training."""

import os
from dataclasses import replace
from itertools import cycle, islice
from types import SimpleNamespace

import numpy as np
import polars as pl
from PIL import Image

from boxsift.analyses.auditing.findings import Checked, Duplicate, Leak, Relabel, WrongBox
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.comparing.results import VALIDATION_SETS, Compare, Entry, Score
from boxsift.analyses.confirming.results import Confirmation, Confirmations
from boxsift.analyses.contrasting.holding import Controls
from boxsift.analyses.contrasting.results import Contrast, Look, Map
from boxsift.analyses.curve import Curve, Point
from boxsift.analyses.domains.results import Finding, Measurement, Relevance, Settings, ThesisTest
from boxsift.analyses.picking.check import Check
from boxsift.analyses.picking.results import Content, Pick
from boxsift.analyses.sources import results as sources
from boxsift.analyses.splitting import results as splitting
from boxsift.analyses.splitting.tallies import Balance
from boxsift.analyses.stats import count
from boxsift.dataset.building import build_dataset
from boxsift.dataset.model import Problem
from boxsift.report.affinity import affinity_section
from boxsift.report.audit import audit_section
from boxsift.report.compare import compare_section
from boxsift.report.contrast import contrast_section
from boxsift.report.curve import curve_section
from boxsift.report.measured import measured_section
from boxsift.report.page import study_page
from boxsift.report.pick import pick_section
from boxsift.report.split import split_section
from boxsift.statistics.effects import Effect
from boxsift.statistics.hotelling import Difference

ACTIVE = ["<b>x</b>", "=1+1", "it's", "$x$", "</script>", '"><i id="x">{{7*7}}&lt;']
FOREIGN = ["x" * 80, "夜間の雨の交差点" * 10, "ليل ممطر", "Ночной перекрёсток" * 3, "🚗🌧️" * 9]
_NOT_IN_FILES = '/\\:*?"<>|' if os.name == "nt" else "/"


def effect(points, reach=0.5, p=0.001, ap50=0.2):
    low, middle, high = ((points + step) / 100 for step in (-reach, 0, reach))
    return Effect(middle, low, high, p, ap50 + middle, ap50)


def finding(value, verdict, own, *, attribute="light", images=400, note="", **measured):
    defaults = {
        "rest": None, "on_values": {value: own}, "classes": {"car": own, "bus": None},
        "unbalanced": {}, "balanced_only": None, "thesis": None, "thesis_rest": None,
        "pairs": 10, "training_images": 225, "scored_images": images, "strata": [attribute],
    }  # fmt: skip
    measurement = Measurement(own=own, **defaults | measured)
    corrected = min(1, 4 * own.p) if own else None
    return Finding(attribute, value, images, verdict, note, None, corrected, measurement)


def relevance(findings, problems=(), **changes):
    settings = {
        "sample": 250, "share": 0.29, "pairs": 10, "redraw": True, "margin": 0.01, "seed": 1234,
        "backbone": "resnet18.tv_in1k", "size": 640,
    }  # fmt: skip
    return Relevance(findings, Settings(**settings | changes), 80, 0, tuple(problems))


def dataset(root, values, *, classes=("car", "bus"), size=(200, 100), problems=(), **columns):
    """An image for each value: grey, with a red patch under its first box."""
    width, height = size
    patch = (width // 4, height // 2, width // 2, 9 * height // 10)
    picture = Image.new("RGB", size, "grey")
    picture.paste("red", patch)
    root.mkdir(parents=True, exist_ok=True)
    names = [f"{number}.jpg" for number in range(len(values))]
    for name in names:
        picture.save(root / name)
    boxes = [(row, classes[row % len(classes)], *patch) for row in range(len(names))]
    images = {"image": names, "width": [width] * len(names), "height": [height] * len(names)}
    return build_dataset(
        root, "coco", images | {"light": values} | columns,
        pl.DataFrame(boxes, ["image_id", "class", "x1", "y1", "x2", "y2"], orient="row"),
        classes=classes, attributes=["light"], problems=problems,
    )  # fmt: skip


def page(data, found, title="Cars", skipped=""):
    advice = [("relevance", text) for text in found.advice()] if found else []
    skipped = {"relevance": skipped} if skipped else {}
    return study_page(data, count(data), found, title=title, skipped=skipped, advice=advice)


def every_verdict(root):
    values = ["night", "fog", "flash", "day", "dusk"]
    data = dataset(root, [*values * 3, "dawn"], problems=[Problem("a.json", "2 boxes: dropped")])
    findings = [
        finding(
            "night", "helps", effect(6, 1), images=7, rest=effect(-1),
            on_values={"night": effect(6, 1), "day": effect(-2), "dusk": effect(1, 2)},
            classes={"car": effect(9, 2), "bus": effect(3, 4)},
            thesis=ThesisTest([0.05], 0.055, 0.00195), thesis_rest=ThesisTest([0], -0.012, 0.25),
            unbalanced={"bus": 0.4, "small boxes": -0.15}, balanced_only=effect(9, 2),
        ),
        finding("fog", "helps", effect(3), images=2, unbalanced={"small boxes": 0.2}),
        finding("day", "no effect", effect(0.1, p=0.7), images=3),
        finding("dusk", "inconclusive", effect(0, 100, p=1), images=3),
        finding("flash", "harms", effect(-2), images=3),
        Finding("light", "dawn", 1, "too few images", "Needs at least 35 images.", 35),
        finding("noon", "too few images", None, images=1, note="Needs boxes in 5 groups."),
    ]  # fmt: skip
    return data, relevance(findings, [*data.problems, Problem("7.jpg", "left out: damaged")])


def everything(root, names, photos, *, images, boxes=3, findings=8, conditions=8):
    """A result of each step. `names` serve as classes, attributes, values, sources and files."""
    data = _large_dataset(root, names, photos, images, boxes)
    found = _relevance(data, names, conditions)
    return SimpleNamespace(
        data=data, stats=count(data), audit=_audit(data, names, findings), relevance=found,
        split=_split(data, names), contrast=_contrast(data, found), affinity=_affinity(data, names),
        curve=_curve(names), pick=_pick(data, names), compare=_compare(names),
    )  # fmt: skip


def whole_page(made, title="Cars"):
    """A study's report with every section, and that of `compare` too."""
    data = made.data
    tiers = pl.Series(["darker", "usual", "brighter"]).gather(np.arange(len(data)) % 3)
    meanings = {"darker": "under 20", "usual": "20 to under 60", "brighter": "60 and over"}
    kinds = dict.fromkeys(["brightness", "blur", "crowding", "object_size", "season"], tiers)
    measured = replace(
        data, images=data.images.with_columns(**kinds), attributes=(*data.attributes, *kinds),
        measured=dict.fromkeys(kinds, meanings),
    )  # fmt: skip
    steps = ("audit", "split", "contrast", "relevance", "affinity", "curve", "pick")
    return study_page(
        data, made.stats, made.relevance, title=title, skipped={},
        advice=[(step, text) for step in steps for text in getattr(made, step).advice()],
        before=[audit_section(made.audit, data), split_section(made.split, data)],
        after=[
            measured_section(measured, {"place": "no image has a position"}),
            contrast_section(made.contrast, data, made.relevance),
            affinity_section(made.affinity, data), curve_section(made.curve, data),
            pick_section(made.pick, data), compare_section(made.compare, data),
        ],
        confirmations=made.relevance.confirmations,
    )  # fmt: skip


def _large_dataset(root, names, photos, images, boxes):
    """Each image is a link to one of the `photos`, which have one size."""
    root.mkdir(parents=True)
    random, rows, pool = np.random.default_rng(0), np.arange(images), pl.Series(names)
    stems = [name.translate(dict.fromkeys(map(ord, _NOT_IN_FILES), "_"))[:40] for name in names]
    files = [f"{stem}{row}{photos[0].suffix}" for row, stem in zip(rows, cycle(stems))]
    for file, photo in zip(files, cycle(photos)):
        os.link(photo, root / file)
    with Image.open(photos[0]) as first:
        size = np.array(first.size)
    attributes = {  # the first has every name, and the others have a few
        name: pool.gather(
            random.integers(0, min(len(names), 15), images) if at else rows % len(names)
        )
        for at, name in enumerate(names[:12])
    }
    columns = {
        "image": files, "width": np.full(images, size[0]), "height": np.full(images, size[1]),
        "split": np.where(rows % 5, "train", "val"), "latitude": random.normal(40.7, 0.1, images),
        "longitude": random.normal(-74, 0.1, images) - 20 * (rows % 3),
    }  # fmt: skip
    owners = np.repeat(rows, random.integers(1, 2 * boxes, images))
    near = random.uniform(0, 0.7, (len(owners), 2)) * size
    corners = np.c_[near, near + random.uniform(0.02, 0.3, near.shape) * size]
    table = pl.DataFrame(corners, ["x1", "y1", "x2", "y2"]).with_columns(
        pl.Series("image_id", owners),
        pool.gather((random.random(len(owners)) ** 3 * len(names)).astype(int)).alias("class"),
    )
    problems = [Problem(file, f"{name}: dropped") for file, name in zip(files[:2000], cycle(names))]
    return build_dataset(
        root, "coco", columns | attributes, table, classes=names, attributes=list(attributes),
        problems=problems,
    )  # fmt: skip


def _relevance(data, names, conditions):
    random = np.random.default_rng(0)

    def effects(some):
        return {name: effect(random.normal(0, 3), 4) for name in some}

    sizes = {"helps": (14, 1), "harms": (-9, 2), "no effect": (0, 0.5), "inconclusive": (1, 12)}
    values = [(name, value) for name in data.attributes for value in names]
    findings = [
        finding(
            value, verdict, effect(sizes[verdict][0] * (1 - at / 1000), sizes[verdict][1]),
            attribute=attribute, images=50, note=f"{value} is scarce.", rest=effect(-1, 2),
            classes=effects(names), on_values=effects(names), strata=names[:8],
            unbalanced=dict.fromkeys(names, 0.2), balanced_only=effect(2, 3),
        )
        for at, ((attribute, value), verdict) in enumerate(zip(values[:conditions], cycle(sizes)))
    ]  # fmt: skip
    findings += [
        Finding(*pair, 1, "too few images", "Needs at least 35 images.", 35)
        for pair in values[conditions : 3 * conditions]
    ]
    found = replace(relevance(findings, data.problems), images=len(data))
    slow = {"confirmed": effect(9, 3), "contradicted": effect(-4, 2), "inconclusive": None}
    again = [
        Confirmation("relevance", f"{f.attribute} = {f.value} {f.verdict}", advice, f.own,
                     slow[verdict], 0, slow[verdict] and 0.004, verdict, 5)
        for (f, advice), verdict in zip(found.leading(), slow, strict=False)
    ]  # fmt: skip
    again.append(
        Confirmation("affinity", f"{names[0]} alone does as well", "", effect(0.2),
                     effect(0.5, 1), -0.01, 0.3, "confirmed", 5)
    )  # fmt: skip
    return replace(found, confirmations=Confirmations(again, f"{names[1]} model", "probe"))


def _audit(data, names, findings):
    files, found = data.images["image"].to_list(), []
    width, height = data.images["width", "height"].row(0)
    old, new = (tuple(s * v for v in (width, height, 2 * width, 2 * height)) for s in (0.3, 0.35))
    for at in range(findings // 4):
        first, second, name = files[at], files[-at - 1], names[at % len(names)]
        other = names[(at + 1) % len(names)]
        said = {"rule": name, "reason": f"It is labelled {name}, not {other}.", "confidence": 0.9}
        found += [
            Leak(images=(first, second), splits=("train", "val"), **said),
            Duplicate(images=(second, first), **said),
            Relabel(image=first, attribute=names[0], old=name, new=other, **said),
            WrongBox(image=second, fault="wrong class", old=old, old_class=name, new=new,
                     new_class=other, **said),
        ]  # fmt: skip
    checks = {f"attribute {name}": f"all but {name}" for name in names}
    return Audit(len(data), {"duplicates": Checked(found, checks, checks)}, data.problems)


def _split(data, names):
    folds = [f"fold{number}" for number in range(1, min(len(names), 12) + 1)]
    share = 1 / len(folds)
    parts = {name: splitting.Part(len(data), 900, 12_345, share, share) for name in folds}
    balance = [
        Balance(kind, names[0], name, 70, 30 * at, 0.2, dict.fromkeys(folds, 0.1 * at % 1), 0.05)
        for kind in ("class", "value")
        for at, name in enumerate(names)
    ]
    return splitting.Split(
        {}, parts, balance, [], splitting.Leak(3, 6, 100), len(folds), True, (), (), data, None
    )


def _contrast(data, found):
    controls = Controls({data.attributes[0]: data.classes[1]}, list(data.attributes[1:4]))
    outcomes = [
        ("differs", Difference(5682, 0.0001, 4.8, 4.5, 5.1, 0.2)),
        ("inconclusive", Difference(5, 0.5, 0.3, 0, 2, 1.9)),
        ("by construction", Difference(2e6, 0.0001, 3, 2, 4, 0.2)),
        ("too few images", None),
    ]
    looks = [
        Look(f.attribute, f.value, f.images, 40, verdict, controls, difference)
        for f, (verdict, difference) in zip(found.results, cycle(outcomes))
    ]
    some = data.images.head(1500)
    values = {name: some[name] for name in data.attributes}
    shifts = some[data.attributes[1]].rank("dense").to_numpy()[:, None] % (3, 2)
    xy = np.random.default_rng(0).normal(3 * shifts, 1)
    embedded = Map(some["image"].to_list(), xy, values)
    shares = [0.2 / number for number in range(1, 33)]
    return Contrast(looks, shares, 7, 133, 9999, "resnet18", 0, embedded, {}, {}, ())


def _affinity(data, names):
    shares = 1 / np.arange(1, len(names) + 1)
    shares = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
    ranked = [
        sources.Source(name, 1200, 34_567, sources.Estimate(share, 0.8 * share, 1.2 * share))
        for name, share in shares.items()
    ]
    change = sources.Difference(-0.002, -0.008, 0.004, 0.4)
    arms = [
        sources.Arm(name, names, 1200, 9000, 0.4, 0.2, shares, None if name == "full" else change)
        for name in ("full", "top two", "rest", "kept", "dropped", "random")
    ]
    size = list(data.images["width", "height"].row(0))
    boxes = data.boxes.filter(pl.col("image_id") < 40).join(data.images, on="image_id")
    rows = boxes.select("image", pl.concat_list("x1", "y1", "x2", "y2")).rows()
    near = [
        sources.Neighbour(image, size, box, name, 1.2)
        for (image, box), name in zip(rows, cycle(names))
    ]
    outcomes = cycle(["found", "found", "false alarm", "missed"])
    explained = [
        sources.Explained(
            box.image, size, box.xyxy, names[0], outcome, 0.5,
            None if outcome == "missed" else box.source, {}, 1.3, at % 5 == 0,
            list(islice(cycle(near), at + 1, at + 4)),
        )
        for at, (box, outcome) in enumerate(zip(near, outcomes, strict=False))
    ]  # fmt: skip
    return sources.Affinity(
        ranked, "true positives", 267, sources.Estimate(0.04, 0.02, 0.07), 1.54, names[:-1],
        "holds", "With those alone, AP50 changes by -0.2 points (-0.8 to +0.4).",
        sources.Confirmation(arms, change, [], 40, 40, 20), 80, 30, explained,
        sources.Settings("source", 0.01, 5, True, 0.3, 0, "probe", "resnet18", 640), 30, data.root,
        names[0], (), (),
    )  # fmt: skip


def _curve(names):
    points = [Point(12_500 * 2**n, 0.2 + 0.04 * n, effect(4) if n else None) for n in range(4)]
    return Curve(points, 100_000, False, 0.01, 300, "val", names, "probe", ())


def _pick(data, names):
    check = Check(effect(3.1), 5, 404, 1210, f"val with {names[-1]}", names, "probe")
    contents = [Content(name, "boxes", 900 * (n % 7), 1400.0 + n) for n, name in enumerate(names)]
    picks = data.images["image"].gather_every(4).to_list()
    return Pick(
        picks, 99, len(picks), "images", len(data), False, names[-1], check, "", contents, (), (),
        data,
    )  # fmt: skip


def _compare(names):
    def entry(name, gain, verdict):
        score = Score(
            0.2 + gain / 100, verdict and gain / 100, verdict and 0.5 / 30 ** abs(gain), []
        )
        metrics = dict.fromkeys(["ap50", "ap50_small", "ap50_large", "ap", "ap_small"], score)
        return Entry(
            name, name, score.median, verdict and effect(gain), 0.1, verdict,
            {"small": 10.1, "medium": 5.8, "large": 2.3}, dict.fromkeys(VALIDATION_SETS, metrics),
        )  # fmt: skip

    outcomes = cycle([(3, "beats random"), (0.1, "inconclusive"), (-2, "worse than random")])
    entries = [entry(name, *outcome) for name, outcome in zip(names, outcomes, strict=False)]
    return Compare(
        [entry("random", 0, None), *entries], 404, 4040, 10, names,
        dict.fromkeys(VALIDATION_SETS, 600), names[:1], {names[0]: names}, "probe", 50, 0, (), (),
    )  # fmt: skip
