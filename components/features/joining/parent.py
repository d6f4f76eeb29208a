"""What a stack shares with those that join its cluster, how they read it, and how they leave."""

from collections.abc import Container, Iterator, Sequence
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from pulumi import Output, StackReference, log

from ...config import ConfigError, Node, Problem, StackConfig
from ...config.addresses import is_address
from ...config.errors import refuse
from ...config.kubernetes import Kubernetes
from ...config.version import Version
from ...engine.login import Login
from ...engine.private import wait_for
from ...engine.site import Endpoint, Request
from ...engine.step import Relay, Script, Step
from ...kubeadm.identity import Identity
from ...kubeadm.run import Run, Shared, scripts
from ...live.keys import Key, Progress

OUTPUT = "join"
_FORMAT = 3
_SHARED_SETTINGS = {
    "runtime",
    "pod_cidr",
    "service_cidr",
    "api_server",
    "controller_manager",
    "scheduler",
    "etcd",
    "dns_domain",
}


def share(run: Run) -> dict[str, Any]:
    config, site, progress = run.config, run.site, run.shared.progress
    control_planes = [machine for machine in site.machines if machine.node.is_control_plane]
    nodes = [*(machine.node for machine in site.machines), *(node for node in run.nodes if node.pool.talos)]
    # A joined stack that is still on format 1 would refuse a key that it doesn't know.
    shared = _SHARED_SETTINGS - ({"dns_domain"} - config.kubernetes.model_fields_set)
    # Public hosts would shut out the new nodes of a stack whose release doesn't add them as peers.
    has_public_hosts = bool(site.peers and site.peers["hasPublicHosts"])
    oldest_format = 2 if has_public_hosts else 1
    return {
        "format": _FORMAT if progress else oldest_format,  # an earlier release would go on with the first keys
        "name": config.name,
        "version": str(config.kubernetes.version),
        "kubernetes": config.kubernetes.model_dump_json(include=shared, exclude_none=True),
        "identity": run.identity.apply(lambda identity: identity.kept),
        "endpoint": {"host": site.endpoint.host, "port": site.endpoint.port, "publicHost": site.endpoint.public_host},
        "virtualIp": site.endpoint.is_virtual,
        "network": site.network,
        "isPrivate": site.is_private,
        "logins": [machine.login.written() for machine in control_planes],
        "taken": [text for node in nodes for text in (node.name, node.address) if text] + [site.endpoint.host],
        **({"otherHosts": list(site.endpoint.other_hosts)} if site.endpoint.other_hosts else {}),
        **(
            {"progress": {key.value: int(progress[key]) for key in progress}, "restores": run.edit.restores}
            if progress
            else {}
        ),
        **({"links": site.links} if site.links else {}),
        **({"peers": site.peers} if site.peers else {}),
        **({"rebootWindow": window} if (window := config.maintenance.reboot_window) else {}),
    }


class Parent:
    """The cluster that this stack joins."""

    def __init__(self, request: Request) -> None:
        name, config, nodes = request.name, request.config, request.nodes
        assert config.join
        stack = config.join.stack
        reference = StackReference(f"{name}-parent", stack, request.opts)
        self.stack, self._shared = stack, wait_for(reference.get_output(OUTPUT))
        if not self._shared:
            remedy = "Set `keelyard:allowJoin: true` in it, and run `pulumi up` there"
            raise ConfigError([Problem("join.stack", f"{stack} offers no cluster to join. {remedy}")])
        if self._shared["format"] > _FORMAT:
            raise ConfigError([Problem("join.stack", f"{stack} was made by a newer Keelyard. Update this project")])
        self.name: str = self._shared["name"]
        self.identity = Output.secret(Identity(self._shared["identity"]))
        self.logins = [Login.read(login) for login in self._shared["logins"]]
        endpoint = self._shared["endpoint"]
        self.endpoint = Endpoint(
            endpoint["host"],
            int(endpoint["port"]),
            endpoint["publicHost"],
            (),
            self._shared["virtualIp"] and not config.join.site,
            self._shared.get("otherHosts", ()),
        )
        self.reboot_window: str | None = self._shared.get("rebootWindow")
        self.progress = {Key(key): Progress(count) for key, count in self._shared.get("progress", {}).items()}
        self.restores = int(self._shared.get("restores", 0))
        self.is_private: bool = self._shared["isPrivate"]
        self.links: dict[str, Any] | None = self._shared.get("links")
        self.peers: dict[str, Any] | None = self._shared.get("peers")
        refuse(self._problems(config, nodes, request.last.nodes))
        members = len(self.logins) + sum(node.is_control_plane for node in nodes)
        if members % 2 == 0:
            log.warn(
                f"etcd will have {members} members. An even number survives no more failures than {members - 1} would."
            )

    def shared(self, config: StackConfig) -> Shared:
        return Shared(
            self.name, self.identity, self._settings_for(config), self.logins, self.reboot_window, self.progress
        )

    def _settings_for(self, config: StackConfig) -> Kubernetes:
        shared = Kubernetes.model_validate_json(
            f'{{"version": "{self._shared["version"]}", {self._shared["kubernetes"][1:]}'
        )
        return config.kubernetes.model_copy(update={field: getattr(shared, field) for field in _SHARED_SETTINGS})

    def _problems(self, config: StackConfig, nodes: Sequence[Node], known: Container[str]) -> Iterator[Problem]:
        ours, theirs = config.kubernetes.version, Version.parse(self._shared["version"])
        if ours > theirs:
            yield Problem(
                "kubernetes.version", f"{ours} is newer than the {theirs} of {self.stack}. Upgrade that first"
            )
        elif ours != theirs and any(node.name not in known for node in nodes):
            yield Problem(
                "kubernetes.version", f"new nodes must match {self.stack}, which runs {theirs}. Use that version"
            )
        if config.name == self.name:
            yield Problem("name", f"{self.name} is the name of {self.stack} too. Give this stack another")
        network = None if config.join and config.join.site else self._shared.get("network")
        for node in nodes:
            if taken := {node.name, node.address} & set(self._shared["taken"]):
                yield Problem(node.path, f"{taken.pop()} is in use in {self.stack}. Choose another")
            must_be_inside = self.is_private or (node.is_control_plane and self.endpoint.is_virtual)
            if (
                network
                and must_be_inside
                and is_address(node.address)
                and IPv4Address(node.address) not in IPv4Network(network)
            ):
                found = f"{node.address} is outside {network}, the network of {self.stack}"
                yield Problem(node.path, f"{found}. Both stacks must share a network, unless this one has a join.site")


PARENT_IS_GONE = "KEELYARD_PARENT_IS_GONE"
_ADVICE = (
    "So its nodes are still in the parent's cluster, and no machine was deleted or reset. Run pulumi destroy again "
    f"when that cluster answers. If it is gone for good, run `{PARENT_IS_GONE}=true pulumi destroy`."
)


def leave(run: Run) -> Step | None:
    config, maintenance = run.config, run.config.maintenance
    if not config.join:
        return None
    data = {
        "STACK": config.name,
        "ENDPOINT": run.endpoint.url,
        "OPERATOR": run.operator,
        "DRAIN_SECONDS": maintenance.drain_timeout,
        "FORCE_DRAIN": maintenance.force_drain is True,
        "MAY_LOSE": sorted(run.edit.consent.ids),
    }
    files = [*scripts("lib/api", "lib/retire"), "features/joining/scripts/leave.sh"]
    script = Script("leave", files, data, seconds=900 + 20 * (maintenance.drain_timeout + 300))
    # Its own control planes can reach the parent's API when the parent's take no login.
    logins = [*run.shared.control_logins, *(machine.login for machine in run.control_planes)]
    return Step("leave", Relay(logins, script, patience=20, advice=_ADVICE, on_delete=True, gone_if=PARENT_IS_GONE))
