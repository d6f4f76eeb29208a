"""Replaces and deletes autoscaled servers, on the model of a cluster."""

import asyncio
import json
from dataclasses import replace

import pytest

from components.config import parse
from components.failure import Failure
from components.features.autoscaling import replacing, running
from components.features.autoscaling.groups import groups_of
from components.features.autoscaling.joiner import marks
from components.live.membership import steps
from tests.support.autoscaled import AUTOSCALED
from tests.unit.live.world import VERSION, World, wanted

(GROUP,) = groups_of(parse(AUTOSCALED, default_name="dev"))
FIXED = ["dev-control-1", "dev-general-1"]


@pytest.fixture(autouse=True)
def without_threads(monkeypatch):
    """The world's clock would race past a thread."""
    monkeypatch.setattr(replacing, "in_thread", lambda function, *arguments: asyncio.sleep(0, function(*arguments)))


class Pool:
    """Hetzner and the joiner. A new server joins with the settings `joins_with`, or fails to."""

    def __init__(self, *settings, group=GROUP.name):
        self.world, self.servers, self.events, self.joins_with = World(FIXED), {}, [], "new"
        for one in settings:
            self.add(group, one)

    def add(self, group, settings, **labels):
        number = len(self.events) + len(self.servers) + 1
        labels |= {marks.GROUP: group, marks.SETTINGS: settings}
        server = self.servers[number] = {"id": number, "name": f"{group}-{number}", "labels": labels}
        if settings:
            on_node = {"keelyard/stack": "dev", marks.AUTOSCALED: "true", "keelyard/ingress": "true"}
            self.world.model.join(server["name"], "", on_node, VERSION, is_control_plane=False)
        else:
            report = {marks.REPORT: json.dumps({"failures": {server["name"]: "It has no package nonesuch."}})}
            lease = {"metadata": {"annotations": report}, "spec": {"holderIdentity": "a", "renewTime": ""}}
            self.world.model.record["leases"] = [lease]
        return server

    def listed(self):
        return list(self.servers.values())

    def order(self, group, old):
        if self.joins_with is None:
            raise Failure("Hetzner's API said: error during placement (resource_unavailable)")
        self.events.append(f"order for {old['id']}")
        return self.add(group.name, self.joins_with, **{marks.REPLACES: str(old["id"])})

    def delete(self, server):
        self.events.append(f"delete {server['id']}")
        self.world.model.delete_machine(self.servers.pop(server["id"])["name"])

    def run(self, groups=(GROUP,), **options):
        def step(cluster):
            return replacing.Replacement(
                cluster, self, groups, lambda _, one: one["labels"][marks.SETTINGS] == "new"
            ).run()

        said = self.world.run(step, wanted(FIXED, **options))
        assert self.world.model.harm == []
        assert not [name for name, node in self.world.model.nodes.items() if node["spec"].get("unschedulable")]
        return said

    def settings(self):
        return [server["labels"][marks.SETTINGS] for server in self.servers.values()]


def test_each_outdated_server_gets_its_successor_before_it_is_drained():
    pool = Pool("old", "old")
    assert pool.run() == ""
    assert pool.events == ["order for 1", "delete 1", "order for 2", "delete 2"]
    assert pool.settings() == ["new", "new"]
    assert {*pool.world.model.nodes} == {*FIXED, *(server["name"] for server in pool.listed())}


def test_current_servers_are_left_alone():
    pool = Pool("new", "new")
    assert (pool.run(), pool.events, pool.world.changes) == ("", [], [])


def test_a_run_that_was_cut_short_takes_up_the_successor_that_it_left():
    pool = Pool("old", "old")
    pool.add(GROUP.name, "new", **{marks.REPLACES: "2"})
    assert pool.run() == ""
    assert pool.events == ["delete 2", "order for 1", "delete 1"]


def test_a_lower_max_deletes_the_outdated_first_and_orders_nothing():
    pool = Pool("new", "old", "new")
    assert pool.run([replace(GROUP, max=1)]) == ""
    assert pool.events == ["delete 2", "delete 3"]


def test_the_servers_of_a_group_that_left_are_drained_and_deleted():
    pool = Pool("new", "new", group="dev-gone-fsn1-abcdef")
    assert (pool.run(), pool.events) == ("", ["delete 1", "delete 2"])


def test_an_outdated_server_that_is_down_needs_no_successor():
    pool = Pool("old")
    pool.world.model.down.append(f"{GROUP.name}-1")
    assert (pool.run(), pool.events) == ("", ["delete 1"])


def test_a_type_that_is_sold_out_leaves_the_old_server_untouched():
    pool = Pool("old")
    pool.joins_with = None
    assert "got no successor, so it was not touched. Hetzner's API said" in pool.run()
    assert (pool.settings(), pool.world.changes) == (["old"], [])


def test_a_successor_that_fails_to_join_is_deleted():
    pool = Pool("old")
    pool.joins_with = ""
    assert "It has no package nonesuch." in pool.run()
    assert pool.settings() == ["old"]


def test_a_joiner_with_old_settings_does_not_make_it_order_for_ever():
    pool = Pool("old")
    pool.joins_with = "old"
    assert "has joined with older settings all the same" in pool.run()
    assert pool.events == ["order for 1", "delete 1"]


def test_a_budget_keeps_the_server_unless_its_drain_is_forced():
    pool, name = Pool("old"), f"{GROUP.name}-1"
    pool.world.model.record["budgets"] = [name]
    assert "disruption budget" in pool.run()
    assert pool.settings() == ["old", "new"]
    assert (pool.run(force_drain=(name,)), pool.events) == ("", ["order for 1", "delete 1"])


def test_a_pod_without_a_controller_stops_it_before_anything_is_ordered():
    pool = Pool("old")
    pool.world.model.record["bare"] = [f"app-on-{GROUP.name}-1"]
    assert "have no controller" in pool.run()
    assert pool.events == []


def test_a_local_volume_that_was_made_by_hand_keeps_the_server():
    pool = Pool("old")
    rule = {"matchExpressions": [{"values": [f"{GROUP.name}-1"]}]}
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [rule]}}}
    pool.world.model.record["persistentvolumes"] = [{"metadata": {"name": "data", "uid": "u"}, "spec": spec}]
    assert "holds the local volumes data" in pool.run()
    assert pool.events == []


def test_a_node_whose_server_is_gone_is_deleted_even_without_a_pool():
    pool = Pool("new")
    pool.servers.clear()
    assert pool.run(groups=()) == ""
    assert [*pool.world.model.nodes] == FIXED


def test_the_autoscalers_pod_on_a_dead_control_plane_is_not_waited_for(monkeypatch):
    names = ["dev-control-1", "dev-control-2", "dev-control-3"]
    world, calls = World(names, down=["dev-control-2"]), []
    kubectl = world.model.kubectl
    monkeypatch.setattr(world.model, "kubectl", lambda words, stdin: calls.append(words) or kubectl(words, stdin))
    assert world.run(running.remove, wanted(names)) == ""
    first, second = [words for words in calls if words[0] == "delete"][:2]
    assert {"pods", "--force", "spec.nodeName=dev-control-2"} < {*first}
    assert "deployments" in second


def test_no_other_step_takes_an_autoscaled_node_for_a_stray():
    pool = Pool("new")
    for step in (steps.remove_stale_members, steps.remove_nodes):
        assert pool.world.run(step, wanted(FIXED)) == ""
    assert pool.world.changes == []


def test_an_upgrade_is_refused_while_one_is_too_far_behind():
    pool = Pool("old")
    pool.world.model.nodes[f"{GROUP.name}-1"]["status"]["nodeInfo"]["kubeletVersion"] = "v1.33.4"
    said = pool.world.run(steps.remove_stale_members, wanted(FIXED), owns_cluster=True)
    assert f"The autoscaled node {GROUP.name}-1 runs v1.33.4. That is too far behind" in said
