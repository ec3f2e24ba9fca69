import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from boxsift import BoxsiftError
from boxsift.analyses.auditing.findings import Duplicate, Leak, Relabel, WrongBox
from boxsift.analyses.cleaning.changes import Change, write_changes
from boxsift.analyses.cleaning.ledger import Ledger, Verdict

SAID = {"rule": "rule", "reason": "Because.", "confidence": 0.9}
LATER = {"rule": "another", "reason": "In other words.", "confidence": 0.1}
COPIES = Duplicate(images=("a", "b"), **SAID)
LEAK = Leak(images=("a", "b"), splits=("train", "val"), **SAID)
LABEL = Relabel(image="a", attribute="sky", old="sun", new="fog", **SAID)
MISSING = WrongBox(
    image="a",
    fault="missing",
    old=None,
    old_class=None,
    new=(0, 0, 20, 20),
    new_class="car",
    **SAID,
)
FINDINGS = [COPIES, LEAK, LABEL, MISSING]
# As the first release wrote it. Every later one must read this.
VERSION_1 = """\
{"format_version":1,"state":"accepted","finding":{"kind":"duplicate","rule":"r","reason":"R.",\
"confidence":1.0,"images":["b","a"]},"choice":"a","time":"2027-01-04T14:00:00+00:00"}
{"format_version":1,"state":"rejected","finding":{"kind":"leak","rule":"r","reason":"R.",\
"confidence":1.0,"images":["a","b"],"splits":["train","val"]},"choice":null,"time":""}
{"format_version":1,"state":"accepted","finding":{"kind":"relabel","rule":"r","reason":"R.",\
"confidence":0.5,"image":"a","attribute":"sky","old":"sun","new":null},"choice":"雪","time":""}
{"format_version":1,"state":"rejected","finding":{"kind":"box","rule":"r","reason":"R.",\
"confidence":0.5,"image":"a","fault":"missing","old":null,"old_class":null,\
"new":[0.0,0.0,20.0,20.0],"new_class":"car"},"choice":null,"time":""}
"""
STATES_1 = [("accepted", "a"), ("rejected", None), ("accepted", "雪"), ("rejected", None)]


def states(folder, findings=FINDINGS):
    return [(each.state, each.choice) for each in Ledger(folder, findings).decisions]


@pytest.mark.parametrize(
    "saved",
    [
        VERSION_1,
        "\ufeff" + VERSION_1.replace("\n", "\r\n\r\n"),
        VERSION_1.strip(),
        VERSION_1.replace("\n", "\r"),
    ],
    ids=["as written", "by a Windows editor", "without a last line break", "with carriage returns"],
)
def test_version_1_opens_and_can_be_added_to(tmp_path, saved):
    (tmp_path / "decisions.jsonl").write_bytes(saved.encode())
    assert states(tmp_path) == STATES_1
    Ledger(tmp_path, FINDINGS).record([Verdict(1, "open", seen=("rejected", None))])
    assert states(tmp_path) == [STATES_1[0], ("open", None), *STATES_1[2:]]


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"format_version":2}', "line 5, has format version 2"), ("<<<<<<< HEAD", "line 5, is not")],
)
def test_a_newer_or_damaged_line_is_refused_and_kept(tmp_path, line, message):
    ledger, path = Ledger(tmp_path, FINDINGS), tmp_path / "decisions.jsonl"
    path.write_text(text := f"{VERSION_1}{line}\n", encoding="utf-8")
    with pytest.raises(BoxsiftError, match=message):
        ledger.record([Verdict(0, "rejected")])
    assert path.read_text(encoding="utf-8") == text


def test_a_kill_at_any_byte_loses_only_that_line(tmp_path):
    whole = VERSION_1.encode()
    start = whole.index(b"\n", whole.index(b"leak")) + 1
    for end in range(start, whole.index(b"\n", start), 3):
        (tmp_path / "decisions.jsonl").write_bytes(whole[:end])
        Ledger(tmp_path, FINDINGS).record([Verdict(3, "accepted")])
        assert states(tmp_path) == [*STATES_1[:2], ("open", None), ("accepted", None)]


def test_decisions_outlast_scores_order_wording_and_suggestions(tmp_path):
    Ledger(tmp_path, FINDINGS).record([Verdict(number, "accepted") for number in range(4)])
    later = [
        replace(MISSING, new=(50, 50, 70, 70)),
        replace(MISSING, new=(1, 1, 22, 21), **LATER),
        replace(LABEL, new="rain", **LATER),
        replace(LABEL, old="hail"),
        replace(COPIES, images=("b", "a"), **LATER),
        replace(COPIES, images=("a", "b", "c")),
    ]
    ledger = Ledger(tmp_path, later)
    accepted = [each.finding if each.state == "accepted" else None for each in ledger.decisions]
    assert accepted == [None, MISSING, LABEL, None, COPIES, None]  # as they were agreed to
    assert [each.finding for each in ledger.gone] == [LEAK]

    ledger.record([Verdict(1, "open", seen=("accepted", None))])
    assert states(tmp_path, later)[1] == ("open", None)
    assert states(tmp_path)[1] == ("accepted", None)  # the leak, when it is found again


def test_writers_do_not_lose_each_others_decisions(tmp_path):
    findings = [replace(LABEL, image=str(number)) for number in range(40)]

    def decide(state):
        ledger = Ledger(tmp_path, findings)
        return {n: state for n in range(40) if ledger.record([Verdict(n, state)])}

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(decide, ["accepted", "rejected"])
    assert len(first) + len(second) == 40
    assert dict(enumerate(state for state, _ in states(tmp_path, findings))) == first | second


def test_a_spreadsheet_runs_nothing_in_the_list_of_changes(tmp_path):
    names = ["=1+1", " +2", "-3", "@SUM(4)", "\t5", "'=1", 'a,"b"\n車']
    write_changes(tmp_path / "c.csv", [Change(name, "note", old=name) for name in names], {})
    with (tmp_path / "c.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = [f"'{name}" for name in names[:-1]] + names[-1:]
    assert [row["image"] for row in rows] == [row["old"] for row in rows] == expected
