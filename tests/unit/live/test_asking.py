"""A question goes to the first control plane at once, and to a live one if that is silent."""

import asyncio
from dataclasses import dataclass, field

import pytest

from components.live.membership import api
from components.ssh.client import SshHost
from components.ssh.shell import Shell


@dataclass(frozen=True)
class Machines(Shell):
    dead: str = ""
    events: list = field(default_factory=list)

    async def run(self, hosts, files, data, seconds, advice=""):
        what = f"{'question' if files else 'login'} to {hosts[0].alias}"
        self.events.append(what)
        await (asyncio.Event().wait() if hosts[0].alias == self.dead else asyncio.sleep(0))
        self.events.append(f"{what} answered")
        return hosts[0], hosts[0].alias


def ask(dead="", **options):
    shell = Machines("look", dead=dead)
    cluster = api.ApiOverSsh("https://api", [SshHost(name, "root", "", "", ()) for name in "ab"], shell, {})
    _, answer = asyncio.run(cluster.ask(lambda cluster: cluster.run(), 60, **options))
    return answer, shell.events


def test_it_waits_for_no_round_trip_before_it_asks():
    answer, events = ask()
    assert answer == "a"
    assert events.index("question to a") < events.index("login to a answered")
    assert events.count("question to a") == 1


@pytest.mark.parametrize(("options", "asked"), [({}, ["a", "b"]), ({"to_log_in": 30}, ["b"])])
def test_a_silent_one_is_passed_over_and_only_a_look_is_sent_twice(options, asked):
    answer, events = ask(dead="a", **options)
    assert answer == "b"
    assert [name for name in "ab" if f"question to {name}" in events] == asked
