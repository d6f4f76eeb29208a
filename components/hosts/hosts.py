"""Checks, claims and, when they leave, resets existing hosts."""

from collections.abc import Sequence
from dataclasses import replace

from pulumi import ComponentResource, Output, Resource, ResourceOptions
from pulumi_command import local

from .. import requirements
from ..config import Node, StackConfig
from ..config.checks.cluster import is_address
from ..config.kubernetes import CRI_SOCKETS
from ..config.pools import Jump
from ..machine import Machine
from ..ssh.hooks import stop_run
from ..ssh.keys import KeyRing
from ..ssh.login import Login
from ..ssh.relay import relayed
from ..ssh.step import Step, command_on

_NO_LOGIN = "Check its address, port and user, and that it accepts ssh.privateKey."
_GONE = "It was not reset. If it comes back, run `kubeadm reset` on it and delete /var/lib/keelyard."
_CONTROL_PLANE_PORTS = ("6443", "2379", "2380", "10257", "10259")


def _refuse_twins(nodes: Sequence[Node], reports: Sequence[str]) -> Sequence[Resource]:
    seen: dict[str, Node] = {}
    for node, report in zip(nodes, reports, strict=True):
        for mark in report.splitlines()[1:]:
            if (other := seen.setdefault(mark, node)) is not node:
                found = f"has the same address, machine id, product UUID or MAC ({mark}) as {other.path}"
                stop_run(f"{node.path}: {found}. List each host once, and give a clone its own identity")
    return []


class ExistingHosts(ComponentResource):
    """Machines that exist. All are checked before any is changed, and each is reset when it leaves.

    :param config: A stack file with `ssh.privateKey`.
    :param nodes: The nodes of its pools that list `hosts`.
    :param keys: Tells this stack's hosts from another's.
    :param is_new: Whether the cluster is yet to be made, so that its ranges can still change.
    :param adopts: Whether they are a cluster already, which is to be taken over.
    """

    def __init__(
        self,
        name: str,
        config: StackConfig,
        nodes: Sequence[Node],
        keys: KeyRing,
        opts: ResourceOptions | None = None,
        *,
        is_new: bool = False,
        adopts: bool = False,
    ) -> None:
        super().__init__("keelyard:hosts:ExistingHosts", name, None, opts)
        assert config.ssh.private_key
        self._config, self._mark, self._is_new = config, keys.stack_mark(), is_new
        self._key = Output.secret(config.ssh.private_key.get_secret_value())
        self._adopts = adopts
        self._jumps: dict[str, Login] = {}
        first_logins = [self._check(node) for node in nodes]
        checked = Output.all(*(pin.stdout for _, pin in first_logins)).apply(lambda all: _refuse_twins(nodes, all))
        self.machines = [self._claim(node, *pin, checked) for node, pin in zip(nodes, first_logins, strict=True)]
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _jump(self, jump: Jump) -> Login:
        alias = f"{self._config.name}-jump-{jump.user}-{jump.address}-{jump.port}"
        if alias not in self._jumps:
            login = Login(alias, jump.address, self._key, jump.host_key, jump.user, jump.port)
            if not jump.host_key:
                pin = self._pin_host_key(login, Step("pin-host-key", ["hosts/scripts/jump.sh"]), as_root=False)
                login = replace(login, host_key=Output.unsecret(pin.stdout))
            self._jumps[alias] = login
        return self._jumps[alias]

    def _basics(self, node: Node) -> dict[str, object]:
        return {"NODE": node.name, "OWNER": f"{node.name} {self._mark}", "PREPARED": node.pool.prepared}

    def _check(self, node: Node) -> tuple[Login, local.Command]:
        host, kubernetes = node.host, self._config.kubernetes
        kubelet = {**kubernetes.kubelet, **node.pool.kubelet}
        ranges = [
            "kubernetes.podCidr",
            str(kubernetes.pod_cidr),
            "kubernetes.serviceCidr",
            str(kubernetes.service_cidr),
        ]
        assert host
        login = Login(
            node.name,
            host.address,
            self._key,
            host.host_key,
            host.user,
            host.port,
            self._jump(host.jump) if host.jump else None,
        )
        data = {
            **self._basics(node),
            **requirements.of(node, kubernetes),
            "ADOPTS": self._adopts,
            "ADDRESS": host.address,
            "SERVICE_ADDRESS": str(kubernetes.service_cidr[1]),
            "RANGES": ranges if self._is_new else [],
            "LEAST_MEMORY": 1700 if node.is_control_plane else 700,
            "LEAST_CORES": 2 if node.is_control_plane else 1,
            "SWAP_ALLOWED": kubelet.get("failSwapOn") is False,
            "PORTS": ["10250", *_CONTROL_PLANE_PORTS * node.is_control_plane, *("80", "443") * node.serves_ingress],
        }
        files = ["ssh/scripts/first-login.sh", "ssh/scripts/host-checks.sh", "hosts/scripts/preflight.sh"]
        return login, self._pin_host_key(login, Step("pin-host-key", files, data, [host.address]))

    def _pin_host_key(self, login: Login, step: Step, *, as_root: bool = True) -> local.Command:
        """Its id stands for the host, so replacing it resets the host."""
        return relayed(
            [login],
            step,
            subject=login.alias,
            parent=self,
            patience=15,
            advice=_NO_LOGIN,
            as_root=as_root,
            released_as="contact",
        )

    def _claim(self, node: Node, first: Login, pin: local.Command, checked: Output[Sequence[Resource]]) -> Machine:
        report = Output.unsecret(pin.stdout).apply(str.splitlines)
        login = first if first.host_key else replace(first, host_key=report[0])
        files = ["ssh/scripts/units.sh", "ssh/scripts/care.sh", "hosts/scripts/release.sh"]
        data = {**self._basics(node), "CRI_SOCKET": CRI_SOCKETS[self._config.kubernetes.runtime], "ADMIN_KEYS": []}
        step = Step("release", files, data, [pin.id])
        release = relayed(
            [login], step, subject=node.name, parent=self, after=checked, patience=10, advice=_GONE, on_delete=True
        )
        step = Step(
            "claim", ["hosts/scripts/claim.sh"], {**self._basics(node), "ADOPTS": self._adopts}, [pin.id], secret=False
        )
        claim = command_on(login, step, parent=self, after=[release])
        address = Output.from_input(str(node.address)) if is_address(node.address) else report[1]
        return Machine(node, pin.id, address, login, release, claim)
