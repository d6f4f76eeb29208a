"""The planner alone: a picture and a stack file go in, and actions or a refusal come out."""

from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.failure import Failure
from components.live.membership import plan as plans
from components.live.membership import readiness
from components.live.membership.actions import Action, Wait
from components.live.membership.picture import (
    JoinedMachine,
    LiveNode,
    Member,
    Picture,
    Unknown,
    Volume,
    Wanted,
    WantedNode,
    Workload,
)

from .world import VERSION, address, wanted

C1, C2, C3, W1, THEIRS = "dev-control-1", "dev-control-2", "dev-control-3", "dev-general-1", "spare-control-9"
ALL, DEAD = [C1, C2, C3, W1], {"is_healthy": False}
PROXY = Workload("kube-proxy", f"kube-proxy:v{VERSION}", True, True, 4, 4, 4)
EARLIER, BEGAN, LATER = (f"2027-01-31T06:0{minute}:00Z" for minute in range(3))
RUN = {"began": BEGAN, "settled": frozenset(ALL)}


def picture(nodes=None, members=None, **parts):
    """Three control planes and a worker, with these changes by name. None takes one away."""
    nodes, members = {n: {} for n in ALL} | (nodes or {}), {n: {} for n in ALL[:3]} | (members or {})
    usual = {n: LiveNode(n, n.partition("-")[0], "m", "control" in n, version=VERSION) for n in nodes}
    return replace(
        Picture(
            {name: replace(usual[name], **change) for name, change in nodes.items() if change is not None},
            [replace(Member(n, n, address(n), version="3.7.0"), **c) for n, c in members.items() if c is not None],
            *([], [], [PROXY]),
        ),
        **parts,
    )


def outcome(plan, seen, file, done=()):
    try:
        return [f"{action.verb} {action.node}".strip() for action in plan(seen, file, set(done)) or ()]
    except (Wait, Failure) as refusal:
        return f"{type(refusal).__name__}: {refusal}"


def stuck(since, nodes=None, ready=3):
    return picture(nodes, kube_proxy=[replace(PROXY, ready=ready, unready=((W1, since),))])


def without(*names, **options):
    return wanted([name for name in ALL if name not in names], **options)


def checking(check):
    return lambda seen, file, done: check(seen, file)


stale, removed = plans.stale_members, plans.removed_nodes
upgrade, restore = checking(plans.check_upgrade), checking(plans.check_restore)
reboot_c1, rejoin_c3 = partial(plans.make_way, name=C1, drain=True), partial(plans.earlier_join, name=C3)
OLD = {name: {"version": "1.36.8"} for name in ALL}
CORDONED, VOLUME = {W1: {"is_cordoned": True}}, [Volume("shop/db", frozenset([W1]), "pvc-1", "uid-1")]
HOLDS = f"Failure: {W1} holds the local volumes"
RELEASED = [replace(VOLUME[0], phase="Released")]
REPLACED, WAS_OLD = {W1: {"machine": "old"}}, {W1: JoinedMachine("old")}
LOST = f"Failure: {W1} would join with a new system, without the"
BELOW = {C3: {"version": "3.6.9"}}

CASES = {
    "nothing is stale": (stale, picture(), without(), []),
    "a member that is only off stays": (stale, picture(members={C3: DEAD}), without(), []),
    "a dead member that has left goes": (stale, picture(members={C3: DEAD}), without(C3), [f"remove member {C3}"]),
    "a live one waits for its drain": (stale, picture(), without(C3), []),
    "a replaced machine's member goes": (
        *(stale, picture({C3: {"machine": "old"}}, {C3: DEAD}), without()),
        [f"remove member {C3}"],
    ),
    "and then its Node": (stale, picture({C3: {"machine": "old"}}, {C3: None}), without(), [f"delete node {C3}"]),
    "but not if it held a volume": (
        stale,
        picture(REPLACED, volumes=VOLUME),
        without(),
        f"{LOST} local volumes shop/db.",
    ),
    "even if its Node is gone": (stale, picture({W1: None}, volumes=VOLUME), without(joined=WAS_OLD), LOST),
    "or has the new label": (stale, picture(volumes=VOLUME), without(joined=WAS_OLD), LOST),
    "or if it had a disk that the file keeps": (
        *(stale, picture(REPLACED), without(joined={W1: JoinedMachine("old", ("data",))})),
        f"{LOST} data disks data.",
    ),
    "unless the old machine's node is named": (
        *(stale, picture(REPLACED, volumes=VOLUME), without(joined=WAS_OLD, may_lose={f"{W1}/old"})),
        [f"delete node {W1}"],
    ),
    "or its claim, after its Node went": (
        *(stale, picture({W1: None}, volumes=VOLUME), without(joined=WAS_OLD, may_lose={"uid-1/"})),
        [],
    ),
    "a name for a machine before that doesn't do": (
        *(stale, picture(REPLACED, volumes=VOLUME), without(joined=WAS_OLD, may_lose={f"{W1}/older"})),
        LOST,
    ),
    "a volume that waits for a new node is no loss": (stale, picture({W1: None}, volumes=VOLUME), without(), []),
    "nor is one on the same machine": (stale, picture(volumes=VOLUME), without(joined={W1: JoinedMachine("m")}), []),
    "kubeadm is told not to wait": (stale, picture(members={C3: None}), without(C3), [f"drop role {C3}"]),
    "but not while etcd takes no writes": (
        *(stale, picture(members={C1: {"alarms": ("NOSPACE",)}, C3: None}), without(C3)),
        [],
    ),
    "a learner that never started goes": (
        *(stale, picture(members={C3: {"name": "", "is_learner": True, **DEAD}}), without()),
        ["remove member 10.0.1.3"],
    ),
    "another stack's dead member stays": (stale, picture({THEIRS: {}}, {THEIRS: DEAD}), without(), []),
    "all are cordoned first": (removed, picture(), without(C3, W1), [f"cordon {C3}", f"cordon {W1}"]),
    "an admin's cordon is left": (removed, picture(CORDONED), without(W1), [f"drain {W1}"]),
    "a local volume stops it": (removed, picture(volumes=VOLUME), without(W1), HOLDS),
    "so does one that nothing claims": (removed, picture(volumes=RELEASED), without(W1), f"{HOLDS} pvc-1."),
    "forcing a drain loses no volume": (removed, picture(volumes=VOLUME), without(W1, force_drain=True), HOLDS),
    "naming the node does": (removed, picture(volumes=VOLUME), without(W1, may_lose={f"{W1}/m"}), [f"cordon {W1}"]),
    "and naming the claim": (removed, picture(volumes=VOLUME), without(W1, may_lose={"uid-1/m"}), [f"cordon {W1}"]),
    "but not for an earlier machine": (
        removed,
        picture(volumes=VOLUME),
        without(W1, may_lose={f"{W1}/earlier", "uid-1/earlier"}),
        HOLDS,
    ),
    "a member with no Node goes": (removed, picture({C3: None}), without(C3), [f"stop api server {C3}"]),
    "none goes while another is sick": (removed, picture({C3: None}, {C2: DEAD}), without(C3), f"Wait: etcd on {C2}"),
    "the last voter stays": (
        *(removed, picture({C1: None}, {C2: None, C3: None}), without(C1)),
        "Wait: Without dev-control-1, only 0",
    ),
    "a drain comes before the leader moves": (
        *(reboot_c1, picture(members={C1: {"is_leader": True}}), without()),
        [f"cordon {C1}", f"drain {C1}"],
    ),
    "a lone node is not drained": (reboot_c1, picture(dict.fromkeys(ALL[1:]), {C2: None, C3: None}), without(), []),
    "an earlier try leaves etcd first": (rejoin_c3, picture(), without(), [f"remove member {C3}"]),
    "another stack's old control plane": (
        *(upgrade, picture({THEIRS: {"version": "1.35.1"}}), without()),
        f"Failure: {THEIRS}, which another stack",
    ),
    "a worker may be three minors old": (upgrade, picture({"spare-a-1": {"version": "1.34.0"}}), without(), []),
    "a member in the file is bridged": (upgrade, picture(OLD, BELOW), without(etcd_floor="3.6.11"), []),
    "one outside it can't be": (upgrade, picture(OLD, BELOW), without(C3, etcd_floor="3.6.11"), "Failure: etcd on"),
    "unless the upgrade has begun": (upgrade, picture(members=BELOW), without(C3, etcd_floor="3.6.11"), []),
    "a restore halts a majority": (restore, picture(), without(C3), []),
    "or else is refused": (restore, picture(), without(C2, C3), "Failure: The old cluster would live on"),
    "the dead don't count": (restore, picture(members={C3: DEAD}), without(C2, C3), []),
    "a new node is waited for": (readiness.new_nodes, picture({W1: None}), without(), f"Wait: Not Ready: {W1}."),
    "a dead one is not": (readiness.new_nodes, picture({W1: {"is_ready": False}}), without(), []),
    "an undone removal lets pods back": (
        *(readiness.new_nodes, picture({W1: {"is_cordoned_by_keelyard": True, "ingress": "paused"}}), without()),
        [f"resume ingress {W1}", f"uncordon {W1}"],
    ),
    "new nodes are marked in one call": (
        *(readiness.new_nodes, picture({C3: {"has_been_ready": False}, W1: {"has_been_ready": False}}), without()),
        [f"annotate {C3} {W1}"],
    ),
    "only the file's own old taint goes": (
        readiness.new_nodes,
        picture({W1: {"taints": {"a:NoSchedule", "b:NoSchedule"}, "applied_taints": ("a:NoSchedule",)}}),
        *(without(), [f"untaint {W1}", f"annotate {W1}"]),
    ),
    "kube-proxy follows the control planes": (
        *(readiness.core_addons, picture(kube_proxy=[replace(PROXY, image="p:v1.36.8")]), without()),
        ["upgrade core addons"],
    ),
    "but all of them": (
        *(readiness.core_addons, picture({C3: OLD[C3]}, kube_proxy=[replace(PROXY, image="p:v1.36.8")]), without()),
        [],
    ),
    "its rollout is waited for": (
        *(readiness.core_addons, picture(kube_proxy=[replace(PROXY, updated=3)]), without()),
        "Wait: Not running everywhere: kube-proxy",
    ),
    "a pod that was broken before is not": (readiness.core_addons, stuck(EARLIER), without(**RUN), []),
    "nor on a node that leaves": (readiness.core_addons, stuck(EARLIER), without(W1, began=BEGAN), []),
    "one that broke in this run is": (readiness.core_addons, stuck(LATER), without(**RUN), "Wait: Not running"),
    "and one on a node that a failed run brought": (
        *(readiness.core_addons, stuck(EARLIER), without(began=BEGAN, settled=frozenset(ALL[:3]))),
        "Wait: Not running",
    ),
    "a dead node excuses only its own pod": (
        *(readiness.core_addons, stuck(EARLIER, {W1: {"is_ready": False}}, ready=2), without(**RUN)),
        "Wait: Not running",
    ),
}


@pytest.mark.parametrize(("plan", "seen", "file", "expected"), CASES.values(), ids=CASES)
def test_the_plan(plan, seen, file, expected):
    found = outcome(plan, seen, file)
    assert str(found).startswith(expected) if isinstance(expected, str) else found == expected


@given(
    case=st.sampled_from([case for case in CASES.values() if case[0] is not restore]),
    hidden=st.sets(st.sampled_from(["nodes", "members", "volumes", "kube_proxy"]), min_size=1),
    done=st.sets(st.builds(Action, st.sampled_from(["cordon", "drain"]), st.sampled_from(ALL))),
)
def test_an_unknown_part_never_changes_what_is_done_except_to_wait(case, hidden, done):
    plan, seen, file, _ = case
    found = outcome(plan, replace(seen, **dict.fromkeys(hidden, Unknown("down"))), file, done)
    assert found in ("Wait: down", outcome(plan, seen, file, done))


@pytest.mark.parametrize(
    ("name", "nodes", "owns_cluster", "first_last_has_node"),
    [
        (C1, OLD, True, (True, False, True)),
        (C1, OLD, False, (False, False, True)),
        (C2, {**OLD, C1: {}}, True, (False, False, True)),
        (C3, {C3: OLD[C3]}, True, (False, True, True)),
        (C3, {C3: OLD[C3], THEIRS: OLD[C3]}, True, (False, False, True)),
        (C1, {**OLD, C2: None, C3: None}, True, (True, True, True)),
        (W1, {**OLD, W1: None}, True, (False, False, False)),
    ],
)
def test_a_nodes_turn_in_an_upgrade(name, nodes, owns_cluster, first_last_has_node):
    assert plans.turn_of(picture(nodes), without(), name, owns_cluster=owns_cluster)[:3] == first_last_has_node


@pytest.mark.parametrize(
    ("worker", "has_room"),
    [
        ({}, True),
        (None, True),
        ({"taints": frozenset(["gpu:PreferNoSchedule"])}, True),
        ({"taints": frozenset(["gpu:NoSchedule"])}, False),
        ({"taints": frozenset(["gpu:NoExecute"])}, False),
        ({"is_ready": False}, False),
        ({"is_cordoned": True}, False),
    ],
)
def test_kubeadms_job_needs_a_node_beside_the_lone_control_plane_that_is_drained(worker, has_room):
    nodes = {
        C1: {"taints": frozenset(["node-role.kubernetes.io/control-plane:NoSchedule"])},
        C2: None,
        C3: None,
        W1: worker,
    }
    assert plans.turn_of(picture(nodes), without(), C1, owns_cluster=True).has_room_for_a_job == has_room


@pytest.mark.parametrize(
    ("has", "is_set"),
    [
        ((), True),
        ((("zone", "pve1", "pve1"),), True),
        ((("zone", "mine", "pve1"),), False),
        ((("zone", "mine", ""),), False),
    ],
)
def test_a_topology_label_is_set_unless_someone_else_has_set_it(has, is_set):
    picture = Picture({"a": LiveNode("a", "dev", topology=has)})
    wanted = Wanted("dev", "1.34.3", {"a": WantedNode("", "", topology=(("zone", "pve2"),))})
    labels = [action.details for action in readiness.new_nodes(picture, wanted, set()) if action.verb == "label"]
    assert labels == [("topology.kubernetes.io/zone=pve2",)] * is_set
