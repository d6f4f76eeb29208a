"""What a line of the order waits for. Names stand for resources here."""

from types import SimpleNamespace

import pytest

from components.engine.lines import Line, declare, every, for_each, in_order, in_turn, past, same_node
from components.engine.site import Named
from components.engine.step import Note, Step


def machines(names):
    return lambda run: [Named(name) for name in names]


def step(name, wanted=True):
    def make(run, machine=None):
        return Step(name, Note("")) if wanted else None

    make.__name__ = name
    return make


first, second, third, off = step("first"), step("second"), step("third"), step("off", wanted=False)


def waits(*lines):
    found = {}

    def note(step, parent, machine, after):
        name = f"{machine.name}-{step.name}" if machine else step.name
        found[name] = sorted(after)
        return name

    declare(in_order(*lines), None, SimpleNamespace(declare=note), None)
    return found


def test_a_line_may_not_wait_for_a_later_one():
    with pytest.raises(ValueError, match="first waits for second, which has no earlier line"):
        in_order(Line(first, after=[for_each(machines("a"), same_node(second))]), Line(second))


def test_turns_follow_each_other_and_only_the_last_are_waited_for():
    found = waits(
        Line(first),
        Line(second, on=machines("abc"), pace=lambda run: 2, after=[every(first)]),
        Line(third, after=[every(second)]),
    )
    assert [found[f"{name}-second"] for name in "abc"] == [["first"], ["first"], ["a-second"]]
    assert found["third"] == ["b-second", "c-second"]


def test_each_turn_waits_for_its_own_machine_too():
    both = machines("ab")
    found = waits(Line(first, on=both), Line(second, on=both, pace=in_turn, after=[same_node(first)]))
    assert found["b-second"] == ["a-second", "b-first"]


def test_only_past_sees_through_a_step_that_is_off():
    found = waits(Line(first), Line(off, after=[every(first)]), Line(second, [every(off)]), Line(third, [past(off)]))
    assert (found["second"], found["third"]) == ([], ["first"])


def test_a_later_line_passes_over_the_machines_that_have_the_step():
    found = waits(Line(first, on=machines("a")), Line(first, on=machines("abc"), after=[every(first)]))
    assert found == {"a-first": [], "b-first": ["a-first"], "c-first": ["a-first"]}


def test_an_edge_may_hold_for_some_machines_or_runs_only():
    edges = [every(first).only_on(machines("b")), every(second).when(lambda run: False)]
    found = waits(Line(first), Line(second), Line(third, on=machines("ab"), after=edges))
    assert (found["a-third"], found["b-third"]) == ([], ["first"])
