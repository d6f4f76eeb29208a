"""What the benchmark makes of its measurements."""

from xml.etree import ElementTree

from tools.bench import figures, picture, timeline


def event(kind, name, op="create"):
    return {kind: {"metadata": {"op": op, "urn": f"urn::{name}", "new": {"custom": True}, "old": None}}}


def run(**steps):
    events = [(start, event("resourcePreEvent", name)) for name, (start, _) in steps.items()]
    events += [(end, event("resOutputsEvent", name)) for name, (_, end) in steps.items()]
    return timeline.spans([*events, (0, event("resourcePreEvent", "idle", "same")), (0, {"summaryEvent": {}})])


def test_a_row_has_medians_spread_and_their_ratio():
    row = figures.compare("create", [(8, 10), (30, 12), (9, 11)])
    assert row["ratio"] == 0.82
    assert figures.line(row) == "0.82 x, 9 s (8 to 30) against 11 s (10 to 12), in 3 rounds"


def test_the_critical_path_follows_the_latest_dependency_even_through_one_that_did_not_run():
    spans = run(quick=(0, 2), slow=(0, 5), aside=(0, 8), last=(5, 9))
    needs = {"urn::last": ["urn::quick", "urn::idle"], "urn::idle": ["urn::slow"]}
    path = timeline.critical_path(spans, needs)
    assert [span.name for span in path] == ["slow", "last"]

    bars = ElementTree.fromstring(picture.draw(timeline.Timeline(spans, path, 10))).findall("{*}rect")[1:]
    quick, slow, aside, last = (bar.get("fill") for bar in bars)
    assert slow == last != quick == aside
