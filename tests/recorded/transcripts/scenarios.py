"""The recorded scenarios. Between them they run every step. Each `up` costs some seconds, so edits go together."""

from tests.support import hand_made
from tests.support.bucket import served
from tests.support.stack import GONE, edited
from tests.support.stacks import HETZNER, PROXMOX, SMALL, WITH_COPY
from tools.sandbox.recorder import machines

SCENARIOS = {}
VERSION = {"kubernetes": {"version": "1.34.3"}}
DISK = {"size": "20GiB", "mount": "/data"}
# The add-ons' objects would fill every transcript, so only some scenarios have them all.
BARE = {"ingress.controller": "none", "kubernetes.networkPolicy": False}
LITTLE = edited(SMALL, {**BARE, "hetzner.domain": GONE})
CHART = {"chart": "oci://example.com/till", "version": "1.0.0", "namespace": "till"}
MANIFESTS = """
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}, data: {tea: "3"}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: teas.example.com}}
---
{apiVersion: example.com/v1, kind: Tea, metadata: {name: green, namespace: shop}}
"""


def scenario(play):
    SCENARIOS[play.__name__] = play
    return play


def hosts(**addresses):
    return {name: {"address": address} for name, address in addresses.items()}


def on_hosts(control, general, **more):
    pools = {"control": {"role": "control-plane", "hosts": control}, "general": {"hosts": general}}
    return edited({**VERSION, "apiEndpoint": {"host": "k8s.example.com"}, "pools": pools, **more}, BARE)


@scenario
def hetzner(recorded, transcript):
    stack = recorded(SMALL)
    transcript.up("create", stack)
    transcript.up("no change", stack)
    transcript.destroy(stack)


@scenario
def upgrade(recorded, transcript):
    older = {"kubernetes.version": "1.33.4", "hetzner.domain": GONE, "pools.general.count": 3, **BARE}
    stack = recorded(edited(HETZNER, older))
    transcript.up("create", stack)
    changes = {"kubernetes.version": "1.34.3", "pools.general.count": 4, "maintenance.maxUnavailable": 2}
    changes |= {"maintenance.reboot": "2026-12-01", "maintenance.bridgeEtcd": True, "admin.rotation": 1}
    transcript.up("upgrade, add a worker and reboot", stack, changes)


@scenario
def dead_worker(recorded, transcript):
    stack = recorded(edited(LITTLE, {"pools.general.count": 2, "pools.general.dataDisks": [DISK]}))
    transcript.up("create", stack)
    machines.switch(stack.home, "dev-general-1", off=True)
    changes = {"kubernetes.version": "1.34.4", "maintenance.reboot": "1", "maintenance.securityUpdates": False}
    transcript.up("upgrade and reboot while a worker is down", stack, changes)
    machines.switch(stack.home, "dev-general-1", off=False)
    transcript.up("it catches up", stack)


@scenario
def replace_and_restore(recorded, transcript):
    stack = recorded(LITTLE)
    transcript.up("create", stack)
    renumbered = {"control": {"role": "control-plane", "nodes": [2]}, "general": {"nodes": [2, 3]}}
    transcript.up("replace every node", stack, {"pools": renumbered})
    with stack.home.edit("recorded") as world:
        world["machines"]["dev-control-2"]["snapshots"] = ["dev-control-2-20261201-000000"]
    machines.switch(stack.home, "dev-general-3", off=True)
    transcript.up("restore while a worker is down", stack, {"restore.snapshot": "latest"})


@scenario
def rebuild_and_resize(recorded, transcript):
    stack = recorded(edited(LITTLE, {"hetzner.gateways": 2}))
    transcript.up("create with two gateways", stack)
    changes = {"pools.control.serverType": "cpx32", "hetzner.gatewayType": "cpx32", "maintenance.resize": True}
    transcript.up("rebuild and resize", stack, {**changes, "maintenance.rebuild": {"dev-general-1": "1"}})


@scenario
def failure_and_undo(recorded, transcript):
    stack = recorded(edited(LITTLE, {"kubernetes.networkPolicy": True}))
    transcript.up("create", stack)
    changes = {"kubernetes.kubelet": {"maxPods": 50}, "kubernetes.networkPolicy": False}
    transcript.up("reconfigure", stack, changes, fails_in="update dev-general-1-upgrade-node")
    transcript.up("undo", stack, {"kubernetes.kubelet": GONE, "kubernetes.networkPolicy": True})


@scenario
def proxmox(recorded, transcript):
    own = {"pools.control.count": 1, "pools.general.count": 1, "pools.general.dataDisks": [DISK]}
    own |= {"ingress.virtualIp": "192.168.1.9", "ingress.controller": "nginx", "protect": True}
    stack = recorded(edited(PROXMOX, own))
    transcript.up("create", stack)
    changes = {"pools.general.cores": 6, "maintenance.resize": True, "maintenance.allowDataLoss": ["dev-general-1"]}
    transcript.up("resize, and give a disk up", stack, changes)


@scenario
def existing_hosts(recorded, transcript):
    behind_a_jump = {"b": {"address": "192.168.1.51", "user": "ops", "jump": {"address": "192.168.1.2"}}}
    stack = recorded(on_hosts(hosts(a="192.168.1.50"), behind_a_jump))
    transcript.up("create", stack)
    transcript.up("swap a host", stack, {"pools.general.hosts": hosts(c="192.168.1.52")})
    transcript.destroy(stack)


@scenario
def public_hosts(recorded, transcript):
    stack = recorded(on_hosts(hosts(a="198.18.0.10"), hosts(b="198.18.0.11", c="192.168.1.52"), allowJoin=True))
    transcript.up("create", stack)
    pools = {"extra": {"hosts": hosts(a="198.18.0.12")}}
    joined = recorded({**VERSION, "join": {"stack": "dev"}, "pools": pools}, "spare")
    transcript.up("join", joined)
    transcript.destroy(joined)


@scenario
def sites(recorded, transcript):
    own = {"pools.office": {"site": "office", "hosts": hosts(nuc="192.168.50.10")}, "allowJoin": True}
    stack = recorded(edited(LITTLE, {**own, "wireguard.joinedNetworks": {"cabin": ["192.168.60.0/24"]}}))
    transcript.up("create", stack)
    pools = {"extra": {"role": "control-plane", "remoteControlPlane": True, "hosts": hosts(a="192.168.60.10")}}
    joined = recorded({**VERSION, "join": {"stack": "dev", "site": "cabin"}, "pools": pools}, "spare")
    transcript.up("join from a third site", joined)
    transcript.destroy(joined)


@scenario
def sites_from_home(recorded, transcript):
    own = {"pools.control.count": 1, "pools.general.count": 0, "hetzner": LITTLE["hetzner"], **BARE}
    own |= {"pools.control.site": "proxmox", "pools.general.site": "proxmox", "pools.cloud": {"site": "hetzner"}}
    stack = recorded(edited(PROXMOX, {**own, "pools.cloud.count": 1}))
    transcript.up("create at home, with a worker in the cloud", stack)


@scenario
def sites_by_a_host(recorded, transcript):
    settings = on_hosts(hosts(a="192.168.1.50"), hosts(b="192.168.1.51"))
    hub = {"pools.rented": {"site": "rented", "hosts": hosts(a="198.18.0.10")}, "wireguard.hub": "dev-rented-a"}
    stack = recorded(edited(settings, hub))
    transcript.up("create with a host as the hub", stack)
    transcript.up("back to one site", stack, {"pools.rented": GONE, "wireguard": GONE})


@scenario
def adoption(recorded, transcript):
    stack = recorded(hand_made.SETTINGS)
    with hand_made.answering():
        transcript.up("adopt", stack)


@scenario
def people_and_apps(recorded, transcript):
    users = {"ann": {"role": "edit", "namespaces": ["shop"]}, "bob": {"role": "view"}}
    own = {"users": users, "kubernetes.kubeProxy": {"mode": "nftables"}, "addons.localPath": True}
    stack = recorded(edited(LITTLE, {**own, "apps": {"manifests": ["shop.yaml"], "charts": {"till": CHART}}}))
    stack.workspace.folder.mkdir()
    (stack.workspace.folder / "shop.yaml").write_text(MANIFESTS)
    transcript.up("create", stack)
    transcript.up("remove a person and the apps", stack, {"users.bob": GONE, "apps": GONE})


@scenario
def own_network(recorded, transcript):
    own = {"kubernetes.cni": "none", "kubernetes.networkPolicy": GONE, "apps.charts.till": CHART}
    own |= {"ingress": {"gatewayApi": True}, "loadBalancer.addresses": ["192.168.1.240/28"]}
    stack = recorded(edited(on_hosts(hosts(a="192.168.1.50"), hosts(b="192.168.1.51")), own))
    transcript.up("create, with a chart for the network and add-ons that need CRDs", stack)


@scenario
def bucket_and_reboot_window(recorded, transcript):
    own = {"backup": WITH_COPY, "maintenance.rebootWindow": "Sun 03:00-05:00 UTC", "pools.control.count": 3}
    stack = recorded(edited(LITTLE, own))
    with served(stack.home, 5):
        transcript.up("create", stack)
        transcript.up("end the window", stack, {"maintenance": GONE})


@scenario
def volumes(recorded, transcript):
    stack = recorded(edited(LITTLE, {"backup": {**WITH_COPY, "volumes": {"keep": 7}}}))
    with served(stack.home, 9):
        transcript.up("create", stack)
        transcript.up("restore a namespace", stack, {"restore": {"volumes": "latest", "namespaces": ["shop"]}})


@scenario
def autoscaling(recorded, transcript):
    stack = recorded(edited(LITTLE, {"pools.burst": {"autoscale": {"max": 3}, "locations": ["fsn1", "nbg1"]}}))
    transcript.up("create", stack)
    transcript.up("remove the pool", stack, {"pools.burst": GONE})
