"""Times the review page in Chromium with many findings, made up for a real dataset's images.

python benchmarks/review.py ../shared/data/bdd100k [FINDINGS]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import quantiles

import numpy as np
from playwright.sync_api import sync_playwright

import boxsift
from boxsift.analyses.auditing.findings import Checked, Duplicate, Leak, WrongBox
from boxsift.analyses.auditing.results import Audit
from boxsift.analyses.cleaning.session import OpenAudit
from boxsift.analyses.cleaning.stored import store_audit
from boxsift.storage import file_digest
from boxsift.workflows.reviewing.server import ReviewServer

SAID = {"rule": "made up", "reason": "It is made up.", "confidence": 0.5}
PRESSES, PAUSE_MS = 40, 300  # faster than anyone looks at an image
# Milliseconds from a key until the next finding's images have loaded and the decision is saved.
PRESS = """async (keys) => {
    const [start, shown] = [performance.now(), finding.dataset.number];
    const until = async (test) => {
        while (!test()) await new Promise((wake) => setTimeout(wake, 2));
        return performance.now() - start;
    };
    document.body.dispatchEvent(new KeyboardEvent("keydown", keys));
    if (keys.shiftKey) document.querySelector("[value=yes]").click();
    const isShown = () => keys.shiftKey || finding.dataset.number !== shown
        && [...finding.querySelectorAll("img")].every((image) => image.complete);
    return Promise.all([until(isShown), until(() => saved.textContent === "Saved")]);
}"""


def made_up(dataset, count):
    """A twentieth are leaks and as many duplicates; the rest are misplaced boxes."""
    random, images = np.random.default_rng(0), dataset.images
    train, val = (
        random.permutation(images.filter(split=s)["image"]).tolist() for s in ("train", "val")
    )
    few = min(count // 20, len(val), len(train) // 3)
    findings = [
        Leak(images=pair, splits=("train", "val"), **SAID)
        for pair in zip(train[:few], val, strict=False)
    ]
    findings += [
        Duplicate(images=pair, **SAID)
        for pair in zip(train[few : 2 * few], train[2 * few :], strict=False)
    ]
    boxes = dataset.boxes.sample(count - len(findings), seed=0, shuffle=True)
    boxes = boxes.join(images, on="image_id", maintain_order="left")
    for image, name, *old in boxes.select("image", "class", "x1", "y1", "x2", "y2").rows():
        boxes = {"old": tuple(old), "new": tuple(corner + 2 for corner in old)}
        classes = {"old_class": name, "new_class": name}
        findings.append(WrongBox(image=image, fault="misplaced", **boxes, **classes, **SAID))
    return findings


def timed(work):
    start = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - start)


def measure(data, count, folder):
    dataset = boxsift.load(data)
    digests = {image: file_digest(dataset.root / image) for image in dataset.images["image"]}
    audit = Audit(len(dataset), {"boxes": Checked(made_up(dataset, count))}, digests=digests)
    store_audit(audit, dataset, folder, data)
    opened, opening = timed(lambda: OpenAudit(folder))
    yield "open the audit", opening, 3000
    with ReviewServer(opened) as server, sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(server.address + "static/review.css")  # the browser's own start is not timed
        loading = timed(lambda: (tab.goto(server.address), tab.wait_for_selector("#finding img")))
        yield "load the page", loading[1], 1000
        tab.select_option("#kind", label=tab.locator("option", has_text="All boxes").inner_text())
        times = []
        for _ in range(PRESSES):
            tab.wait_for_timeout(PAUSE_MS)
            times.append(tab.evaluate(PRESS, {"key": "r", "bubbles": True}))
        for name, column in zip(("next finding", "saved"), zip(*times, strict=True), strict=True):
            tenths = quantiles(column, n=10)
            yield f"key to {name}, median", tenths[4], 100
            yield f"key to {name}, 9 in 10", tenths[8], 200
        tab.select_option("#kind", index=0)
        bulk = tab.evaluate(PRESS, {"key": "A", "shiftKey": True, "bubbles": True})
        yield "accept all the rest", bulk[1], 1000
    cleaned, cleaning = timed(opened.cleaned)
    yield f"work out {len(cleaned.changes):,} changes", cleaning, 3000


if __name__ == "__main__":
    count, missed = int(sys.argv[2]) if sys.argv[2:] else 10_000, False
    with tempfile.TemporaryDirectory() as scratch:
        for step, milliseconds, target in measure(sys.argv[1], count, Path(scratch)):
            print(f"{step}: {milliseconds:,.0f} ms (target {target:,} ms)", flush=True)
            missed |= milliseconds >= target
    sys.exit("A target was missed." if missed else 0)
