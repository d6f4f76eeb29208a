"""Checks that hold on every site."""

from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network
from itertools import combinations, product

from pydantic.alias_generators import to_camel

from .. import sites
from ..errors import Problem
from ..nodes import CONTROL_PLANE_COUNTS, Node
from ..pools import LONGEST_NODE_NAME
from ..stack import StackConfig
from .check import RANGES, ROSTER, SITE, reads

_NEEDED_SYSCTLS = ("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables")


@reads(*ROSTER, "join")
def control_planes(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    count = sum(node.is_control_plane for node in nodes)
    if config.join:
        return
    if count == 0:
        yield Problem("pools", "there is no control plane. Give a pool `role: control-plane` and 1, 3 or 5 nodes")
    elif count not in CONTROL_PLANE_COUNTS:
        why = "an even number, which survives no more failures than one fewer" if count % 2 == 0 else "too many"
        path = next(f"pools.{node.pool_name}" for node in nodes if node.is_control_plane)
        yield Problem(path, f"{count} control planes are {why}. Use 1, 3 or 5 in all")


@reads(*ROSTER, *SITE)
def pool_shapes(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    makers = [kind for kind in sites.kinds() if kind.makes_machines]
    used = [kind for kind in makers if kind.is_used(config)]
    site_fields = {"first_address"}.union(*(kind.pool_fields for kind in makers))
    for name, pool in config.pools.items():
        given = [field for field in ("count", "nodes", "hosts", "autoscale") if getattr(pool, field) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "no size"
            yield Problem(f"pools.{name}", f"has {found}. Give one of count, nodes, hosts and autoscale")
        elif pool.hosts is None and not used:
            blocks = " or ".join(f"`{kind.name}`" for kind in makers)
            yield Problem(f"pools.{name}", f"has no site to make machines on. Add {blocks}, or list `hosts`")
        elif pool.hosts is None and config.site_of(pool) not in (kind.name for kind in used):
            found = f"{config.site_of(pool)} is no block of this file that makes machines"
            blocks = " or ".join(kind.name for kind in used)
            yield Problem(f"pools.{name}.site", f"{found}. Use {blocks}, or list `hosts`")
        else:
            own = (kind.pool_fields for kind in used if kind.has(config, pool))
            fitting = {"first_address"}.union(*own) if pool.hosts is None else set()
            for field in sorted(pool.model_fields_set & site_fields - fitting):
                where = "existing hosts" if pool.hosts is not None else f"machines on {config.site_of(pool).title()}"
                yield Problem(f"pools.{name}.{to_camel(field)}", f"does not apply to {where}. Remove it")


@reads("pools.*.packages", "pools.*.prepared")
def packages(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    for name, pool in config.pools.items():
        if pool.packages and pool.prepared:
            yield Problem(f"pools.{name}.packages", "can't be installed on a prepared pool. Put them in its template")


@reads("pools.*.taints", "pools.*.sysctls")
def pool_settings(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    for name, pool in config.pools.items():
        for one, other in combinations(pool.taints, 2):
            if (one.key, one.effect) == (other.key, other.effect):
                yield Problem(f"pools.{name}.taints", f"{one} and {other} have the same key and effect. Keep one")
        for key, value in pool.sysctls.items():
            if not value or (key in _NEEDED_SYSCTLS and value != "1"):
                yield Problem(f"pools.{name}.sysctls.{key}", f"can't be {value or 'empty'} on a node. Remove it")


@reads(*ROSTER, *SITE, "pools.*.firstAddress", "pools.*.firstVmId")
def clashes(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    seen: dict[tuple[str, object], Node] = {}
    reported = set()
    for node in nodes:
        if len(node.name) > LONGEST_NODE_NAME and (node.pool_name, "length") not in reported:
            reported.add((node.pool_name, "length"))
            found = f"the name {node.name} is over {LONGEST_NODE_NAME} characters"
            yield Problem(node.path, f"{found}. Shorten the cluster's or the pool's")
        remedies = {
            ("name", node.name): "Rename one",
            ("address", node.address): "List each host once" if node.host else "Give one pool another firstAddress",
            ("VM id", node.vm_id): "Give one pool another firstVmId",
        }
        for (what, value), remedy in remedies.items():
            other = seen.setdefault((what, value), node)
            if value is not None and other is not node and (node.path, what) not in reported:
                reported.add((node.path, what))
                yield Problem(node.path, f"{node.name} would have the {what} {value}, as has {other.path}. {remedy}")


def overlaps(config: StackConfig, networks: Mapping[str, IPv4Network]) -> Iterator[Problem]:
    """Refuses the pods' and the Services' ranges where they overlap these networks, which are by their setting."""
    own = {"kubernetes.podCidr": config.kubernetes.pod_cidr, "kubernetes.serviceCidr": config.kubernetes.service_cidr}
    for (path, cidr), (other_path, other) in product(own.items(), networks.items()):
        if path != other_path and cidr.overlaps(other):
            yield Problem(path, f"{cidr} overlaps {other_path} ({other}). Choose ranges that are apart")


@reads(*RANGES)
def ranges(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    pods, services = config.kubernetes.pod_cidr, config.kubernetes.service_cidr
    yield from overlaps(config, {"kubernetes.serviceCidr": services})
    if not 8 <= pods.prefixlen <= 23:
        yield Problem("kubernetes.podCidr", f"{pods} is not from /8 to /23. Use one such as 10.244.0.0/16")
    elif len(nodes) > (room := 2 ** (24 - pods.prefixlen)):
        yield Problem("kubernetes.podCidr", f"{pods} holds {room} nodes, and there are {len(nodes)}. Use a wider range")
    if not 12 <= services.prefixlen <= 27:
        yield Problem("kubernetes.serviceCidr", f"{services} is not from /12 to /27. Use one such as 10.96.0.0/12")


@reads(*SITE, "adopt")
def adoption(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.adopt and config.founding_site == config.cloud_site:
        found = "takes a cluster of existing hosts, and a cloud's block makes a network of its own"
        yield Problem("adopt", f"{found}. Remove one")


@reads(*ROSTER, "maintenance.forceDrain")
def forced_drains(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    """Refuses what can't be a node's name. One that has left may be named, and only an adopted one has no dash."""
    named = config.maintenance.force_drain
    if isinstance(named, bool) or config.adopt:
        return
    for name in named:
        if "-" not in name and name not in (node.name for node in nodes):
            found = f"{name!r} is not true, false or a node's name"
            yield Problem("maintenance.forceDrain", f"{found}, such as demo-general-2")


@reads("backup.password", "backup.s3")
def password(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.backup.password and not config.backup.s3:
        yield Problem("backup.password", "has no use without a bucket. Add backup.s3, or remove it")
    if config.backup.s3 and not config.backup.password:
        found = "is missing, and without it nothing in the bucket can be opened once the stack's state is lost"
        command = "pulumi config set --secret --path backup.password"
        yield Problem("backup.password", f"{found}. Run `{command}`, and keep the password somewhere else too")


@reads("backup.volumes", "backup.s3", "restore")
def volume_backups(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.backup.volumes and not config.backup.s3:
        yield Problem("backup.volumes", "needs a bucket. Add backup.s3 (docs/backups.md#add-a-bucket)")
    if not (restore := config.restore):
        return
    if restore.namespaces and not restore.volumes:
        yield Problem(
            "restore.namespaces", "needs restore.volumes, as a snapshot brings all back. Add `volumes: latest`"
        )
    elif not restore.snapshot and not restore.volumes:
        yield Problem("restore", "names nothing. Add `snapshot: latest` or `volumes: latest`, or remove it")
    if restore.volumes and not config.backup.volumes:
        yield Problem("restore.volumes", "needs backup.volumes. Add that, with the bucket that has the backups")


@reads("join")
def joined_stack(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not config.join:
        return
    parents = config.model_fields_set & {
        "api_endpoint",
        "ingress",
        "addons",
        "admin",
        "backup",
        "restore",
        "allow_join",
        "adopt",
        "apps",
        "users",
        "watcher",
        "load_balancer",
        "wireguard",
    }
    shared = config.kubernetes.model_fields_set - {
        "version",
        "kubelet",
        "registry_mirrors",
        "registries",
        "packages",
        "allow_cgroup_v1",
        "schedule_on_control_planes",
    }
    window = ["maintenance.rebootWindow"] if config.maintenance.reboot_window else []
    for path in sorted([*map(to_camel, parents), *window, *(f"kubernetes.{to_camel(field)}" for field in shared)]):
        yield Problem(path, f"belongs to the cluster, which is {config.join.stack}'s. Set it there")
