"""The checks that only `keelyard status` makes. Each case gives the start of every line, after its kind."""

import asyncio
import datetime as dt
import json
from base64 import b64encode
from dataclasses import replace

import pytest

from components.live.health import apps, machines, protection, updates, whole
from components.live.health.certificates import Served
from components.live.health.finding import API, EVERY_SOURCE, INGRESS
from components.live.health.machines import Facts, Space
from components.live.health.whole import Whole
from components.live.membership.picture import Unknown, Volume
from components.pins import PINS
from tests.support import short_lived
from tests.unit.live import test_findings
from tests.unit.live.test_findings import C1, C2, C3, W1, seen
from tests.unit.live.world import World

DAY, NOW = 86400, dt.datetime.now(dt.UTC)
ACCESS = replace(test_findings.ACCESS, has_bucket=True)
WELL = Facts(last_backup="one", backup_age=60, is_in_bucket=True)
NEW = Facts(backup_age=60)
CLAIM = [Volume("shop/data", frozenset(), "pvc-1")]


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """The cases are made as the file is read, which may be many minutes before they run."""
    monkeypatch.setattr(Whole, "now", NOW)


def ago(seconds):
    return f"{NOW - dt.timedelta(seconds=seconds):%FT%TZ}"


def look(facts=(), volumes=(), **more):
    everywhere = dict.fromkeys(ACCESS.machines, WELL) | dict(facts)
    return Whole(seen(parts={"volumes": volumes}, machines=everywhere), **more)


def assert_found(access, looked, expected):
    found = (one for one in whole.found_in(access, looked) if one.subject != "Kubernetes")
    lines = [f"{'fault' if one.is_wrong else 'advice'} {one}" for one in found]
    assert len(lines) == len(expected), lines
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


def disk(percent, size=1000, inodes=0):
    return Space(size, size - size * percent // 100, size - size * percent // 100, 2**20, 100, 100 - inodes)


def on(name, **facts):
    return {name: replace(WELL, **facts)}


def kubeconfig(days):
    encoded = b64encode(short_lived.certificate("ann", days).certificate.encode()).decode()
    return json.dumps({"users": [{"user": {"client-certificate-data": encoded}}]})


def served(*days, subject="CN=a"):
    return [
        Served(f"{name}.example", int(NOW.timestamp() + left * DAY + 600), subject)
        for name, left in zip("abc", days, strict=False)
    ]


ALL_NEW = dict.fromkeys((C1, C2, C3), NEW)
CASES = {
    "all is well": ({}, look(on(W1, disks={"/": disk(79)}, updates_age=2 * DAY), served=served(15)), []),
    "a cluster that is minutes old": ({}, look(ALL_NEW), ["advice backups: There is no snapshot of etcd yet."]),
    "a first backup that never came": (
        {},
        look({C1: Facts(backup_age=1900)}),
        [f"fault {C1}: It has never taken a backup"],
    ),
    "no snapshot is claimed of a silent machine": ({}, look({**ALL_NEW, C3: Unknown("no")}), [f"fault {C3}: SSH"]),
    "a backup that hangs": ({}, look(on(C1, backup_at_work=1500)), [f"fault {C1}: A backup has been at work for 25"]),
    "one that is only slow": ({}, look(on(C1, backup_at_work=900)), []),
    "a heartbeat that fails": ({}, look(on(C1, heartbeat_error="404")), [f"fault {C1}: It could not fetch backup."]),
    "no bucket": ({"has_bucket": False}, look(), ["advice backups: No snapshot has a copy off the cluster"]),
    "an older state doesn't tell": ({"has_bucket": None}, look(), []),
    "a new bucket": (
        {},
        look(dict.fromkeys((C1, C2, C3), replace(WELL, is_in_bucket=False))),
        ["advice backups: No snapshot is known to be in the bucket"],
    ),
    "no schedule": ({"backup_seconds": 0}, look(), ["advice backups: No snapshots of etcd are scheduled."]),
    "disks, each once": (
        {},
        look(on(W1, disks={"/": disk(85), "/var/lib": disk(85), "/srv": disk(95), "/a": disk(1, inodes=99)})),
        [
            f"fault {W1}: The disk of /srv is 95% full, with 50 MiB left.",
            f"fault {W1}: The disk of /a has used 99% of its inodes.",
            f"advice {W1}: The disk of / is 85% full",
        ],
    ),
    "a volume on two nodes": (
        {},
        look({**on(W1, volumes={"pvc-1": disk(95)}), **on(C1, volumes={"pvc-1": disk(95), "inline": disk(99)})}, CLAIM),
        ["fault Claim shop/data: It is 95% full", "advice volume backups: The data of 1 claim has no backup."],
    ),
    "served certificates": (
        {},
        look(served=served(10, 1, -3)),
        [
            "fault Certificate of b.example: It expires in 24 h. Renew the Secret",
            "fault Certificate of c.example: It expired 2 days ago.",
            "advice Certificate of a.example: It expires in 10 days.",
        ],
    ),
    "one for two names": (
        {"domains": ["a.example"]},
        look(served=served(1, 1)),
        ["fault Certificate of a.example: It expires in 24 h. See in Hetzner's console"],
    ),
    "Traefik's own": ({}, look(served=served(1, subject="CN=TRAEFIK DEFAULT CERT")), []),
    "one that was not shown": (
        {},
        look(served=[Served("a", None)]),
        ["advice ingress: It showed no certificate for a"],
    ),
    "people's": (
        {"kubeconfig": kubeconfig(3), "users": {"ann": kubeconfig(20), "bob": kubeconfig(40)}},
        look(),
        [
            "fault Kubeconfig of the admin: It expires in 3 days. It ends with the cluster's CA. Give kubernetes.caRot",
            "advice Kubeconfig of ann: It expires in 20 days. Under keelyard:users, give ann a later `expires`, or a",
        ],
    ),
    "updates": (
        {},
        look(on(W1, held_updates=["containerd"], updates_age=5 * DAY) | on(C1, has_updates_off=True)),
        [
            "advice security updates: They are off",
            f"advice {W1}: Security updates are pending for containerd",
            f"advice {W1}: Its daily security updates have not got through for 5 days.",
        ],
    ),
    "what was not seen is a fault": ({}, look(apps=Unknown("no")), ["fault Pods: They could not be seen."]),
}


@pytest.mark.parametrize(("changes", "looked", "expected"), CASES.values(), ids=CASES)
def test_what_is_found(changes, looked, expected):
    assert_found(replace(ACCESS, **changes), looked, expected)


def test_kubernetes_is_compared_with_the_pins():
    end, newest = PINS.end_of_life["1.36"], PINS.newest_patches["1.36"]
    assert [*updates.of_kubernetes(newest, end)] == []
    ended, patch = updates.of_kubernetes("1.36.0", end + dt.timedelta(days=1))
    assert str(end) in ended.found and newest in patch.found
    assert not (ended.is_wrong or patch.is_wrong)


def test_a_line_that_stat_could_not_fill_is_passed_over():
    assert machines.read("disk\t/\t9 8 7 4096 5 4\ndisk\t/a\t? ? ? ? ? ?\n").disks == {"/": Space(9, 8, 7, 4096, 5, 4)}


@pytest.mark.parametrize(
    ("looked", "unseen"),
    [
        (look(), set()),
        (look({W1: Unknown("no"), C1: Facts(is_busy=True)}), {W1, C1}),
        (look(apps=Unknown("no")), {API}),
        (look(served=[Served("a", None)]), {INGRESS}),
        (Whole.unseen("no"), {EVERY_SOURCE}),
        (look().by_an_old_description(), {EVERY_SOURCE}),
    ],
)
def test_what_was_not_seen(looked, unseen):
    assert whole.unseen_sources(ACCESS, looked) == unseen


GOOD = {"began": 700, "ended": 600, "taken": 700}  # seconds ago
VOLUME_BACKUPS = {
    "just turned on": (60, None, {}, ["advice volume backups: There is none yet."]),
    "never taken": (2 * DAY, None, {}, ["fault volume backups: None has been taken"]),
    "good": (9 * DAY, GOOD, {"error": "", "problems": "{}", "excluded": "[]"}, []),
    "at work": (9 * DAY, {"began": 900, "beat": 20, "taken": DAY}, {"ended": ""}, []),
    "dead": (9 * DAY, {"began": 900, "beat": 200, "taken": DAY}, {}, ["fault volume backups: The one that began 15"]),
    "hung": (9 * DAY, {"began": 8000, "beat": 20, "taken": DAY}, {}, ["fault volume backups: One has been at work"]),
    "failed": (9 * DAY, GOOD, {"error": "no bucket"}, ["fault volume backups: The last one failed."]),
    "overdue": (9 * DAY, {**GOOD, "taken": 3 * DAY}, {}, ["fault volume backups: The newest is 3 days old"]),
    "claims that are left out": (
        9 * DAY,
        GOOD,
        {"problems": '{"shop/a": "Mount it."}', "excluded": '["shop/b"]'},
        ["fault Claim shop/a: It is not in the newest backup. Mount it.", "advice Claim shop/b: Its owner has left"],
    ),
    "bad notes": (9 * DAY, GOOD, {"problems": "["}, ["fault volume backups: They could not be seen."]),
    "no notes": (
        None,
        None,
        {},
        ["fault volume backups: The ConfigMap kube-system/keelyard-volume-backups is missing"],
    ),
}


@pytest.mark.parametrize(("age", "times", "more", "expected"), VOLUME_BACKUPS.values(), ids=VOLUME_BACKUPS)
def test_the_backups_of_volumes(age, times, more, expected):
    world, access = World([C1]), replace(ACCESS, volume_backup_seconds=DAY)
    if age:
        notes = {"kind": "ConfigMap", "metadata": {"name": "keelyard-volume-backups", "creationTimestamp": ago(age)}}
        if times:
            notes["data"] = {key: str(int(NOW.timestamp() - then)) for key, then in times.items()} | {
                "limit": "7200",
                **more,
            }
        world.model.objects["notes"] = notes
    assert_found(access, look(volumes=CLAIM, volume_backups=asyncio.run(protection.look(access, world))), expected)


def workload(name="till", kind="Deployment", release=None, **status):
    notes = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "shop"} if release else {}
    metadata = {"namespace": "shop", "name": name, "creationTimestamp": ago(DAY), "annotations": notes}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}}
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}


def pod(app="till", age=10, waiting="ContainerCreating", phase="Pending", **more):
    names = {"name": f"{app}-a-b", "generateName": f"{app}-a-", "labels": {"app": app}}
    status = {"phase": phase, "containerStatuses": [{"name": "a", "state": {"waiting": {"reason": waiting}}}], **more}
    return {"metadata": {"namespace": "shop", "creationTimestamp": ago(age), **names}, "status": status}


NO_NODE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"}]
READY, TILL = workload(readyReplicas=2), "Deployment shop/till: "
APPS = {
    "they run, and others' are not ours to judge": ([READY, workload("theirs")], [pod("theirs", 900)], []),
    "starting": ([workload()], [pod()], [f"advice {TILL}It has 0 of 2 pods ready. It may be starting."]),
    "for too long": ([workload()], [pod(age=400)], [f"fault {TILL}It has 0 of 2 pods ready. Run `kubectl describe"]),
    "no image": ([workload()], [pod(waiting="ErrImagePull")], [f"fault {TILL}"]),
    "a crash": (
        [workload(readyReplicas=1)],
        [pod(waiting="CrashLoopBackOff", phase="Running")],
        [f"fault {TILL}It has 1"],
    ),
    "an old eviction": ([workload()], [pod(), pod(age=DAY, phase="Failed")], [f"advice {TILL}"]),
    "a rollout that is stuck": (
        [workload(readyReplicas=2, unavailableReplicas=1)],
        [pod(waiting="ImagePullBackOff")],
        [f"fault {TILL}Its new pods are not ready."],
    ),
    "deleted": ([], [], [f"fault {TILL}It is in apps.manifests, and not in the cluster."]),
    "a chart's": (
        [READY, workload("db", "StatefulSet", "cache"), workload("b", "DaemonSet", "cache", desiredNumberScheduled=1)],
        [],
        ["fault StatefulSet shop/db: It has 0 of 2", "fault DaemonSet shop/b: It has 0 of 1"],
    ),
    "a job": (
        [READY, workload("seed", "Job", "cache", conditions=[{"type": "Failed", "status": "True"}])],
        [],
        ["fault Job shop/seed: It has failed."],
    ),
    "no node": (
        [READY],
        [pod("a", 200, conditions=NO_NODE), pod("a", conditions=NO_NODE), pod("b", conditions=NO_NODE)],
        ["fault Pod shop/a-a-*: No node takes 2 of these.", "advice Pod shop/b-a-*: No node takes it."],
    ),
}


def with_apps(access, workloads, pods, monkeypatch):
    world = World([C1])
    pending = [one for one in pods if one["status"]["phase"] == "Pending"]
    items = {"deployments": lambda _: workloads, "pods": lambda options: pending if "Pending" in options else pods}
    monkeypatch.setattr(world.model, "_items", lambda kind, options: items[kind](options) if kind in items else [])
    return look(apps=asyncio.run(apps.look(access, world)))


@pytest.mark.parametrize(("workloads", "pods", "expected"), APPS.values(), ids=APPS)
def test_the_apps(workloads, pods, expected, monkeypatch):
    access = replace(ACCESS, apps=[["Deployment", "shop", "till"], ["Job", "shop", "gone"]], charts=[["shop", "cache"]])
    assert_found(access, with_apps(access, workloads, pods, monkeypatch), expected)


def test_a_listed_pod_that_has_no_controller(monkeypatch):
    access = replace(ACCESS, apps=[["Pod", "shop", "till-a-b"], ["Pod", "shop", "done-a-b"]])
    pods = [pod(waiting="CrashLoopBackOff", phase="Running"), pod("done", DAY, phase="Succeeded")]
    assert_found(access, with_apps(access, [], pods, monkeypatch), ["fault Pod shop/till-a-b: It is not ready."])
