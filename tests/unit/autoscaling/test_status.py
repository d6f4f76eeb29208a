"""What `keelyard status` finds of autoscaled pools."""

import datetime as dt

import pytest

from components.features.autoscaling import status
from components.features.autoscaling.reports import JoinersReport
from components.live.membership.picture import LiveNode, Unknown

NOW = dt.datetime(2027, 1, 1, 12, tzinfo=dt.UTC)
AT_WORK = JoinersReport("dev-control-1", "2027-01-01T11:59:58.000000Z")


def found(report=AT_WORK, refusals=None, *nodes):
    listed = status.findings(report, refusals or {"a": ""}, {node.name: node for node in nodes}, NOW)
    return [(str(one), one.is_wrong) for one in listed]


def test_all_is_well():
    assert found() == []


@pytest.mark.parametrize(
    ("report", "words", "is_wrong"),
    [
        (JoinersReport(), "no new server can join", True),
        (AT_WORK._replace(renewed="2027-01-01T11:50:00.000000Z", outdated=["a-1"]), "no new server can join", True),
        (AT_WORK._replace(error="unable to authenticate"), "| unable to authenticate", True),
        (AT_WORK._replace(failures={"a-1": "no package"}), "a-1: It has failed to join", True),
        (AT_WORK._replace(outdated=["a-1"]), "a-1: It has older settings", True),
        (AT_WORK._replace(sold_out=[["burst", "cpx22", "fsn1"]]), "cpx22 as sold out in fsn1", False),
        (Unknown("It gave no answer."), "could not be seen", True),
    ],
)
def test_the_joiners_report(report, words, is_wrong):
    ((text, wrong),) = found(report)
    assert words in text
    assert wrong == is_wrong


def test_only_hetzners_own_word_makes_a_refusal_a_sell_out():
    ((sold_out, _), (other, _)) = found(AT_WORK, {"a": "placement (resource_unavailable)", "b": "limit exceeded"})
    assert "sold out" in sold_out
    assert "sold out" not in other


def test_a_node_that_is_not_ready_is_a_fault_only_after_the_time_to_start():
    starting = LiveNode("a-1", is_autoscaled=True, is_ready=False, since="2027-01-01T11:59:00Z")
    dead = LiveNode("a-2", is_autoscaled=True, is_ready=False, since="2027-01-01T11:50:00Z")
    assert [text.partition(".")[0] for text, _ in found(AT_WORK, None, starting, dead)] == ["a-2: Its Node is NotReady"]
