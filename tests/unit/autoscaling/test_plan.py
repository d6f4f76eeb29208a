"""What a preview says of autoscaled pools, and how a pool becomes node groups."""

import random
from dataclasses import replace

import pytest

from components.addons.manifests import for_stack
from components.config import parse, plan_nodes
from components.config.pools import LONGEST_NODE_NAME
from components.features.autoscaling.groups import LONGEST_POOL_NAME, groups_of
from components.features.rotation.plan import holds
from components.live.keys import Phase
from tests.support.autoscaled import AUTOSCALED
from tests.support.runs import Runs
from tests.support.stack import GONE, edited
from tests.support.stacks import PROXMOX

DISK = {"size": "20GiB", "mount": "/mnt/data"}
AT_HOME = edited(PROXMOX, {"hetzner": {"adminCidrs": ["198.51.100.1"]}})


def groups(changes, name="dev"):
    return groups_of(parse(edited(AUTOSCALED, changes), default_name=name))


@pytest.fixture
def runs():
    made = Runs(AUTOSCALED)
    assert "Autoscale: the pool burst, which then has 0 to 2 servers." in made.up({}).sentences
    made.last = replace(made.last, resources=made.last.resources | {f"{groups({})[0].name}-sweep"})
    return made


def about_servers(plan):
    assert plan.refusals == ()
    return [sentence.partition(":")[0] for sentence in plan.sentences if "autoscaled servers" in sentence]


@pytest.mark.parametrize(
    ("edit", "leads"),
    [
        ({}, []),
        ({"pools.burst.autoscale.min": 1}, []),
        ({"pools.general.kubelet.maxPods": 50}, []),
        ({"kubernetes.apiServer.extraArgs.v": "2", "kubernetes.encryptionRotation": 1}, []),
        ({"pools.burst.kubelet.maxPods": 50}, ["Replace"]),
        ({"pools.burst.labels": GONE}, ["Replace"]),
        ({"pools.burst.serverType": "cpx32"}, ["Replace"]),
        ({"kubernetes.version": "1.35.0"}, ["Replace"]),
        ({"kubernetes.caRotation": 1}, ["Replace"]),
        ({"ssh.rotation": 1}, ["Replace"]),
        ({"maintenance.reboot": "1"}, ["Replace"]),
        ({"pools.burst.autoscale.max": 1}, ["Delete"]),
        ({"pools.burst.locations": ["nbg1"]}, ["Delete"]),
        ({"pools.burst": {"count": 1}}, ["Delete"]),
        ({"pools.burst": GONE}, ["Delete"]),
    ],
    ids=str,
)
def test_the_preview_says_what_an_edit_does_to_the_servers(runs, edit, leads):
    assert about_servers(runs.preview(edit)) == leads


def test_undoing_an_edit_that_failed_may_replace_them_again(runs):
    runs.up({"pools.burst.kubelet.maxPods": 50}, reaches="planned")
    assert about_servers(runs.preview({"pools.burst.kubelet": GONE})) == ["Replace"]


@pytest.mark.parametrize(
    ("edit", "path", "words"),
    [
        ({"pools.burst.dataDisks": DISK}, "pools.burst.dataDisks", "lost or left billed"),
        ({"pools.burst.firstAddress": "10.0.200.1"}, "pools.burst.firstAddress", "Hetzner picks"),
        ({"pools.burst.role": "control-plane"}, "pools.burst.autoscale", "only for workers"),
        (
            {"pools.burst.autoscale.max": 25},
            "hetzner.balancerType",
            "takes 25 targets, and at their `max` the pools have 26",
        ),
        ({"pools.burst": {"autoscale": {"max": 95}, "ingress": False}}, "pools.burst.autoscale.max", "98 servers"),
        ({"pools.more": {"autoscale": {"max": 1}, "image": "ubuntu-24.04"}}, "pools.more.image", "share one image"),
        ({f"pools.{'a' * 21}": {"autoscale": {"max": 1}}}, f"pools.{'a' * 21}", "Shorten"),
        ({"pools.general.ingress": False, "pools.control.ingress": False}, "pools.burst.autoscale.min", "nothing may"),
        ({"kubernetes.version": "1.35.0", "kubernetes.caRotation": 1}, "kubernetes.version", "in the next run"),
        ({"maintenance.poweredOff": True}, "maintenance.poweredOff", "Take that pool out"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused(runs, edit, path, words):
    ((found, message),) = runs.preview(edit).refusals
    assert found == path
    assert words in message


def test_the_limits_are_not_refused_before_they_are_passed(runs):
    assert runs.preview({"pools.burst.autoscale.max": 24}).refusals == ()
    assert runs.preview({"pools.burst": {"autoscale": {"max": 94}, "ingress": False}}).refusals == ()


@pytest.mark.parametrize(
    ("edit", "is_held"), [({}, False), ({"pools.burst": GONE}, True), ({"pools.burst.autoscale.max": 1}, True)]
)
def test_new_cas_wait_for_a_run_that_deletes_no_servers(runs, edit, is_held):
    held = holds(runs.edit({"kubernetes.caRotation": 1, **edit}), {})
    assert [hold.at.phase for hold in held.values()] == [Phase.TRUST] * is_held


def test_no_add_on_keeps_a_server_for_its_scratch_space():
    config = parse(edited(AUTOSCALED, {"addons": {"metricsServer": True, "localPath": True}}), default_name="dev")
    deployments = (one for _, objects in for_stack(config, None) for one in objects if one["kind"] == "Deployment")
    pods = [one["spec"]["template"] for one in deployments if "emptyDir" in str(one)]
    assert [pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] for pod in pods] == [
        "true"
    ]


def test_max_counts_against_the_pod_range():
    (refusal,) = Runs(AUTOSCALED).preview({"kubernetes.podCidr": "10.244.0.0/22"}).refusals
    assert "5 nodes with one to spare for replacing a server, and kubernetes.podCidr holds 4" in refusal.message


def test_the_control_planes_must_be_at_hetzner():
    (refusal,) = Runs(AT_HOME).preview({"pools.burst": {"site": "hetzner", "autoscale": {"max": 1}}}).refusals
    assert "needs the control planes at Hetzner" in refusal.message


def test_force_drain_may_name_a_server_that_no_state_knows(runs):
    assert runs.preview({"maintenance.forceDrain": [f"{groups({})[0].name}-1f"]}).refusals == ()
    assert runs.preview({"maintenance.forceDrain": ["dev-burst-1"]}).refusals


@pytest.mark.parametrize(("schedules", "is_tainted"), [(None, False), (True, False), (False, True)])
def test_a_pool_that_may_be_empty_taints_the_control_planes_only_if_asked(schedules, is_tainted):
    edit = {"pools.general.count": 0, "kubernetes.scheduleOnControlPlanes": schedules}
    (control,) = plan_nodes(parse(edited(AUTOSCALED, edit), default_name="dev"))
    assert bool(control.taints) == is_tainted
    assert control.serves_ingress


def test_the_locations_share_the_pools_range():
    dice = random.Random(0)
    for _ in range(50):
        most = dice.randint(1, 9)
        least, places = dice.randint(0, most), dice.sample(["fsn1", "nbg1", "hel1"], dice.randint(1, 3))
        made = groups({"pools.burst.autoscale": {"min": least, "max": most}, "pools.burst.locations": places})
        assert (sum(one.min for one in made), sum(one.max for one in made)) == (least, most)
        assert all(one.min <= one.max and one.max for one in made)


def test_clusters_whose_names_run_together_share_no_group():
    def group(cluster, pool):
        return groups({"pools.burst": GONE, f"pools.{pool}": {"autoscale": {"max": 1}}}, cluster)[0].name

    assert group("a-b", "c") != group("a", "b-c")
    assert len(group("c" * 40, "p" * LONGEST_POOL_NAME) + "-" + "f" * 16) == LONGEST_NODE_NAME
