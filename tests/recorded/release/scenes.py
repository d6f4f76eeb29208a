"""The runs that give a release's saved states. Between them they use every feature that keeps state.

`save.py` runs this in the release's checkout, so all that it imports is the release's. Each scene costs every later
CI run a preview and an `up` for each of its stacks, and the runs here cost nothing: add runs, not stacks.
"""

import base64
import json
import lzma
import re
import sys
from pathlib import Path

from tests.support import hand_made
from tests.support.bucket import served
from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import PROXMOX, WITH_COPY
from tools.sandbox import commands
from tools.sandbox.hetzner import project
from tools.sandbox.recorder import machines

_DISK = {"size": "20GiB", "mount": "/data"}
_MANIFESTS = """
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}, data: {tea: "3"}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: orders, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
_CHART = {"chart": "oci://example.com/till", "version": "1.0.0", "namespace": "till"}
_EVERYTHING = {
    "allowJoin": True,
    "kubernetes": {
        "version": "1.34.2",
        "networkPolicy": True,
        "kubeProxy": {"mode": "nftables"},
        "registries": {"registry.example.com": {"username": "puller", "password": "a registry's password"}},
    },
    "hetzner": {"adminCidrs": ["203.0.113.7/32"], "domain": "example.com", "takeOverRecords": True, "gateways": 2},
    "pools": {
        "control": {"role": "control-plane", "count": 1},
        "general": {"count": 2},
        "store": {"count": 1, "dataDisks": [_DISK]},
        "office": {"site": "office", "hosts": {"nuc": {"address": "192.168.50.10", "user": "ops"}}},
    },
    "wireguard": {"joinedNetworks": {"cabin": ["192.168.60.0/24"]}},
    "addons": {"csi": True, "localPath": True},
    "users": {"ann": {"role": "edit", "namespaces": ["shop"]}, "bob": {"role": "view"}},
    "apps": {"manifests": ["shop.yaml"]},
    "maintenance": {"rebootWindow": "Sun 03:00-05:00 UTC"},
    "backup": {**WITH_COPY, "every": 43200},
}
_JOINED = {
    "kubernetes": {"version": "1.34.2"},
    "join": {"stack": "dev", "site": "cabin"},
    "pools": {"extra": {"hosts": {"a": {"address": "192.168.60.10"}}}},
}


def hetzner(workspace):
    """Has nearly every feature, a second site and a joined stack. Its last run upgraded it while a worker was down."""
    home, stack = workspace.home, Stack(workspace, _EVERYTHING)
    workspace.folder.mkdir()
    (workspace.folder / "shop.yaml").write_text(_MANIFESTS)
    project.provide(home, "ZoneRrset", "@", zone="example.com", type="A", records=[{"value": "192.0.2.9"}])
    stack.up()
    stack.edit({"pools.general.count": 1, "users.bob": GONE, "maintenance.rebuild": {"dev-general-1": "1"}}).up()
    stack.edit({"maintenance.rebuild": {"dev-general-1": "2"}, "admin.rotation": 1, "wireguard.rotation": 1}).up()
    with home.edit("recorded") as world:
        world["machines"]["dev-control-1"]["snapshots"] = ["dev-control-1-20261201-000000"]
    stack.edit({"restore.snapshot": "latest"}).up()
    stack.edit({"pools.store.serverType": "cpx32", "maintenance.resize": True}).up()
    joined = Stack(workspace, _JOINED, "spare")
    joined.up()
    machines.switch(home, "dev-general-1", off=True)
    stack.edit({"apps.charts.till": _CHART})  # in the last run, as the release's stand-in can't compare two charts
    stack.edit({"kubernetes.version": "1.34.3", "maintenance.reboot": "2026-12-01", "protect": True}).up()
    return [stack, joined]


def proxmox(workspace):
    """Leaves every default alone, at the newest Kubernetes, and has a data disk and a rebuilt VM."""
    own = {"kubernetes.version": "1.37.3", "pools.control.count": 1, "pools.control.dataDisks": [_DISK]}
    stack = Stack(workspace, edited(PROXMOX, {**own, "pools.general.count": 1, "ingress.virtualIp": "192.168.1.9"}))
    stack.up()
    stack.edit({"maintenance.rebuild": {"dev-general-1": "1"}}).up()
    stack.edit({"pools.general.cores": 6, "maintenance.resize": True}).up()
    return [stack]


def adopted(workspace):
    """Was made by hand on existing hosts."""
    stack = Stack(workspace, hand_made.SETTINGS)
    with hand_made.answering():
        stack.up()
    return [stack]


SCENES = {scene.__name__: scene for scene in (hetzner, proxmox, adopted)}


def _kept(stack):
    state = json.loads(stack.run("pulumi", "stack", "export", "--show-secrets").stdout)
    return {"settings": stack.settings, "state": state, "outputs": stack.outputs()}


def _play(scene):
    """Returns the stacks, the stand-ins' records and the bucket's contents, as JSON."""
    with commands.without_nodes() as workspace, served(workspace.home, 4) as bucket:
        home = workspace.home.path
        stacks = {stack.name: _kept(stack) for stack in scene(workspace)}
        patterns = ("hetzner.json", "proxmox.json", "recorded.json", "host-keys/*", "project/shop.yaml")
        files = {str(path.relative_to(home)): path.read_text() for pattern in patterns for path in home.glob(pattern)}
        names = [one.object_name for one in bucket.list_objects("etcd")]
        objects = {name: base64.b64encode(bucket.get_object("etcd", name).data).decode() for name in names}
        text = json.dumps({"stacks": stacks, "files": files, "bucket": objects})
        # Where the release was run says nothing about it.
        text = re.sub(r', "(sourcePosition": "[^"]*"|stackTrace": \[.*?\])', "", text)
        return text.replace(f"127.0.0.1:{workspace.home.read('api')['proxmox']}", "@PROXMOX@")


if __name__ == "__main__":
    into, *chosen = sys.argv[1:]
    for name in chosen or SCENES:
        (Path(into) / f"{name}.json.xz").write_bytes(lzma.compress(_play(SCENES[name]).encode()))
