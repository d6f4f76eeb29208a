"""Finds edits for every setting of the schema, by trying values until the stack file takes one."""

import re
import typing
from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import TypeAdapter

from components.config import ConfigError, StackConfig, parse
from components.config.block import blocks_in, is_map
from components.engine.login import private_text, public_text
from components.kubeadm import certificates

from .stack import ROOT, edited
from .stacks import S3, WITH_COPY

KEYS = [Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32) for number in (1, 2)]
PRIVATE_KEY = private_text(KEYS[0])
AT_HOME = {"site": "home", "hosts": {"x": {"address": "192.168.7.52"}}}
_TWO = {"y": {"address": "192.168.7.60"}, "z": {"address": "192.168.7.61"}}
APP = str(ROOT / "tests/support/simulated/app.yaml")
_PAIR = certificates.authority("example")
_VALUES = [
    *(True, False, 1, 2, 3, 40, 200, 1300, 9001, "2m", "1h", "4GiB", "64GiB", "1.34.4", "1.35.1", "1.0.0"),
    *(
        "a",
        "b",
        "home",
        "NodeRestriction",
        "x86-64-v3",
        "latest",
        "Sun 03:00-05:00 UTC",
        "a=b:NoSchedule",
        "/srv/a",
        "cpx32",
        "lb21",
        "2099-06-30",
    ),
    *("192.168.1.77", "192.168.1.77/24", "192.168.1.200-192.168.1.210", "10.128.0.0/16", "198.51.100.0/24"),
    *("a.example.com", "example.com", "https://a.example.com", "https://a.example.com/a.qcow2", "nbg1"),
    *("A" * 40, "a" * 64, "a password that is long enough", "t" * 64, "a@pve!b=12345678-1234-1234-1234-123456789012"),
    *("dev-general-1", "oci://ghcr.io/a/b", APP),
    *({"shop/database": {"password": "a"}}, {"shop/database": {"password": "b"}, "mail": {"token": "c"}}),
    *(_PAIR.certificate, _PAIR.key, public_text(KEYS[1]), private_text(KEYS[1])),
    *({"a": "b"}, {"a": "c"}, {"a": True}, {"a": "baseline"}, {"maxPods": 50}, {"maxPods": 60}, {"v": "3"}),
    *({"vm.swappiness": "1"}, {"docker.io": "https://a.example.com"}, {"25": 30025}, {"office": "10.9.0.0/24"}),
    *({"dev-general-1": "1"}, {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}),
]
# What a setting needs beside it, by the start of its path.
_WITH = {
    "backup.": {"backup.s3": S3, "backup.password": WITH_COPY["password"]},
    "restore.volumes": {"backup": {**WITH_COPY, "volumes": {}}},
    "restore.namespaces": {"backup": {**WITH_COPY, "volumes": {}}, "restore.volumes": "latest"},
    "kubernetes.apiServer.oidc.": {"kubernetes.apiServer.oidc": {"issuerUrl": "https://id.example", "clientId": "c"}},
    "kubernetes.registries.": {"kubernetes.registries.localhost": {"username": "u", "password": "p"}},
    "kubernetes.kubeProxy.nftables.": {"kubernetes.kubeProxy.mode": "nftables"},
    "ingress.defaultCertificate.": {"ingress.defaultCertificate": _PAIR._asdict()},
    "apps.charts.": {"apps.charts.x": {"chart": "oci://ghcr.io/a/c", "version": "2.0.0"}},
    "apps.charts.x.repository": {"apps.charts.x.chart": "c"},
    "apps.charts.x.after": {"apps.charts.a": {"chart": "oci://ghcr.io/a/d", "version": "2.0.0"}},
    "kubernetes.cni": {"kubernetes.networkPolicy": None, "apps.manifests": APP},
    "apiEndpoint.host": {"apiEndpoint.virtualIp": None},
    "apiEndpoint.port": {"apiEndpoint": {"host": "k8s.example.com"}},
    "wireguard.joinedNetworks": {"allowJoin": True},
    "join.": {"join.stack": "parent", "apiEndpoint": None},
    "join.site": {"pools.control.remoteControlPlane": True},
    "wireguard.hubAddress": {"wireguard.hub": "dev-control-1", "pools.far": AT_HOME},
    "pools.general.site": {"wireguard.hub": "dev-control-1"},
    "pools.general.remoteControlPlane": {"pools.general": {"role": "control-plane", "site": "home", "hosts": _TWO}},
    "users.": {"users.x": {"role": "view"}},
    "hetzner.gateways": {"hetzner.failoverToken": "f" * 64},
    "hetzner.failoverToken": {"hetzner.gateways": 2},
    "proxmox.image": {"proxmox.template": None, "proxmox.image": "https://b.example.com/b.qcow2"},
    "pools.general.hosts.x.jump.": {"pools.general.hosts.x.jump": {"address": "192.168.1.2"}},
    "pools.general.nodes": {"pools.general.count": None},
    "pools.general.firstAddress": {"pools.general.firstVmId": 301},
    "pools.general.dataDisks.": {"pools.general.dataDisks": {"size": "20GiB", "mount": "/srv/data"}},
}
_NAMES = {"pools": "general", "registries": "localhost"}


def _fields(block=StackConfig, prefix=""):
    for key, field in block.keyed_fields().items():
        if inner := next(blocks_in(field.annotation), None):
            name = f"{_NAMES.get(key, 'x')}." if is_map(field.annotation) else ""
            yield from _fields(inner, f"{prefix}{key}.{name}")
        else:
            yield prefix + key, field


# The simulated machines have no talosctl. tests/recorded/test_talos.py edits, stops and undoes runs with such a node.
# Nor is there Hetzner's API. tests/recorded/hetzner/test_autoscaling.py does the same for an autoscaled pool.
_NOT_SIMULATED = re.compile(r"\.(talos|autoscale)\.|\.(staticAddress|certFingerprint)$")
SETTINGS = {path: field for path, field in _fields() if not _NOT_SIMULATED.search(path)}


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        yield from typing.get_args(annotation)
    for inner in typing.get_args(annotation):
        yield from _choices(inner)


@cache
def _values_for(path):
    field = SETTINGS[path]
    adapter = TypeAdapter(field.rebuild_annotation(), config={"arbitrary_types_allowed": True})
    fitting = []
    for value in [*_choices(field.annotation), *_VALUES]:
        try:
            adapter.validate_python(value)
        except ValueError:
            continue
        fitting.append(value)
    return fitting


def _parsed(settings):
    try:
        return parse(settings, default_name="dev")
    except ConfigError:
        return None


def with_edit_of(path, settings, dice):
    """Returns the file with another value for that setting, or None if it takes none."""
    needed = {key: value for start, more in _WITH.items() if path.startswith(start) for key, value in more.items()}
    now, values = _parsed(settings), _values_for(path)
    for value in dice.sample(values, len(values)):
        try:
            file = edited(settings, needed | {path: value})
        except TypeError:  # a block above it is something else by now
            return None
        if _parsed(file) not in (None, now):
            return file
    return None
