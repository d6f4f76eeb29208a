"""Checks, claims and, when they leave, resets existing hosts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pulumi import ComponentResource, CustomResource, Output, Resource

from ..config import Node, Problem
from ..config.addresses import is_address
from ..config.errors import refuse
from ..config.kubernetes import CRI_SOCKETS
from ..config.pools import Jump
from ..engine.declare import output_of
from ..engine.hooks import stop_run
from ..engine.login import Login
from ..engine.site import Machine, Request
from ..engine.step import Command, Data, Relay, Script, Step
from ..history import migrate
from ..kubeadm import runtime
from ..ssh.client import Say
from ..ssh.keys import public_half
from ..ssh.script import shared

_NO_LOGIN = "Check its address, port and user, and that it accepts ssh.privateKey."
_GONE = "It was not reset. If it comes back, run `kubeadm reset` on it and delete /var/lib/keelyard."
_CONTROL_PLANE_PORTS = ("6443", "2379", "2380", "10257", "10259")
_RANGES = "hosts/scripts/ranges.sh"
CLAIM_FILES = (*shared("next-boot"), _RANGES, "hosts/scripts/claim.sh")


def _refuse_twins(nodes: Sequence[Node], reports: Sequence[str]) -> Sequence[Resource]:
    seen: dict[str, Node] = {}
    for node, report in zip(nodes, reports, strict=True):
        for mark in report.splitlines()[1:]:
            if (other := seen.setdefault(mark, node)) is not node:
                found = f"has the same address, machine id, product UUID or MAC ({mark}) as {other.path}"
                stop_run(f"{node.path}: {found}. List each host once, and give a clone its own identity")
    return []


def _cut_off_by_new_key(request: Request, key: str) -> Iterator[Problem]:
    """Finds the hosts that leave while the old key is dropped, and whose saved reset has no other for a jump host."""
    for node in sorted(request.edit.departed):
        connection = migrate.connection_of(request.saved, node)
        if not request.last.has_host(node) or not connection or not connection.get("proxy"):
            continue
        is_new = public_half(connection["privateKey"]) != public_half(key)
        if is_new and key not in request.saved.stdin(f"{node}-release"):
            found = f"{node} leaves, and its jump host may have dropped the old key by the time that it is reset"
            yield Problem("ssh.privateKey", f"{found}. Remove {node} in one run, and change the key in another")


class ExistingHosts(ComponentResource):
    """Checks all the hosts before it changes any, and resets each when it leaves."""

    def __init__(self, request: Request) -> None:
        super().__init__("keelyard:hosts:ExistingHosts", request.name, None, request.opts)
        config, nodes, last = request.config, request.nodes, request.last
        assert config.ssh.private_key
        refuse(_cut_off_by_new_key(request, config.ssh.private_key.get_secret_value()))
        self._config, self._steps = config, request.steps
        self._stack_id = request.keys.stack_id()
        self._is_new = not config.join and not last.nodes  # so its ranges can still change
        self._key = Output.secret(config.ssh.private_key.get_secret_value())
        self._spares = request.keys.spares_of_hosts()
        self._adopts = config.adopt and not last.adopted_at
        self._fresh_start = request.fresh_start
        self._starts_afresh = bool(request.fresh_start) and not last.has_cluster
        self._jumps: dict[str, Login] = {}
        first_logins = [self._check(node) for node in nodes]
        checked = Output.all(*(output_of(pin) for _, pin in first_logins)).apply(lambda all: _refuse_twins(nodes, all))
        self.machines = [self._claim(node, *pin, checked) for node, pin in zip(nodes, first_logins, strict=True)]
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _jump(self, jump: Jump) -> Login:
        alias = f"{self._config.name}-jump-{jump.user}-{jump.address}-{jump.port}"
        if alias not in self._jumps:
            login = Login(alias, jump.address, self._key, jump.host_key, jump.user, jump.port, spares=self._spares)
            if not jump.host_key:
                pin = self._pin_host_key(login, Script("pin-host-key", ["hosts/scripts/jump.sh"]), as_root=False)
                login = replace(login, host_key=Output.unsecret(output_of(pin)))
            self._jumps[alias] = login
        return self._jumps[alias]

    def _basics(self, node: Node) -> dict[str, object]:
        return {"NODE": node.name, "OWNER": f"{node.name} {self._stack_id}", "PREPARED": node.pool.prepared}

    def _ranges(self) -> list[str]:
        """Returns the ranges to compare with a host's routes, each after its setting's path."""
        if not self._is_new:
            return []
        pods, services = self._config.kubernetes.pod_cidr, self._config.kubernetes.service_cidr
        return ["kubernetes.podCidr", str(pods), "kubernetes.serviceCidr", str(services)]

    def _check(self, node: Node) -> tuple[Login, CustomResource]:
        host, kubernetes = node.host, self._config.kubernetes
        assert host
        jump = self._jump(host.jump) if host.jump else None
        login = Login(node.name, host.address, self._key, host.host_key, host.user, host.port, jump, self._spares)
        kubelet = {**kubernetes.kubelet, **node.pool.kubelet}
        ports = ["10250"]
        if node.is_control_plane:
            ports += _CONTROL_PLANE_PORTS
        if node.serves_ingress:
            ports += ["80", "443"]
        data = {
            **self._basics(node),
            **runtime.requirements(node, kubernetes),
            "ADOPTS": self._adopts,
            "ADDRESS": host.address,
            "SERVICE_ADDRESS": str(kubernetes.service_cidr[1]),
            "RANGES": self._ranges(),
            "LEAST_MEMORY": 1700 if node.is_control_plane else 700,
            "LEAST_CORES": 2 if node.is_control_plane else 1,
            "KUBELET_KEYS": "".join(f' "{key}":\n' for key in kubelet),  # no values: this login may trust any host key
            "PORTS": ports,
        }
        files = [*shared("first-login", "next-boot", "host-checks"), _RANGES, "hosts/scripts/preflight.sh"]
        return login, self._pin_host_key(login, Script("pin-host-key", files, data, [host.address]))

    def _pin_host_key(self, login: Login, script: Script, *, as_root: bool = True) -> CustomResource:
        """Declares the first login. Its id stands for the host, so replacing it resets the host."""
        relay = Relay([login], script, patience=15, advice=_NO_LOGIN, as_root=as_root)
        return self._steps.declare(Step("pin-host-key", relay, subject=login.alias, released_as="contact"), self)

    def _claim(self, node: Node, first: Login, pin: CustomResource, checked: Output[Sequence[Resource]]) -> Machine:
        report = Output.unsecret(output_of(pin)).apply(str.splitlines)
        login = first if first.host_key else replace(first, host_key=report[0])
        identity = Output.concat(pin.id, self._fresh_start)  # a new one resets the host
        files = ["ssh/scripts/units.sh", "ssh/scripts/care.sh", "hosts/scripts/release.sh"]
        data = {**self._basics(node), "CRI_SOCKET": CRI_SOCKETS[self._config.kubernetes.runtime], "ADMIN_KEYS": []}
        relay = Relay([login], Script("release", files, data, [identity]), patience=10, advice=_GONE, on_delete=True)
        release = self._steps.declare(Step("release", relay, subject=node.name), self, after=checked)
        data = {**self._basics(node), "ADOPTS": self._adopts}
        data |= {"STARTS_AFRESH": self._starts_afresh, "RANGES": self._ranges()}

        async def decide(say: Say) -> Data:
            await login.require_jump_to_admit()  # a Command has only the new key, and this one precedes the rotation
            return {}

        command = Command(login, Script("claim", CLAIM_FILES, data, [identity], secret=False), decide)
        claim = self._steps.declare(Step("claim", command, subject=node.name), self, after=[release])
        address = Output.from_input(str(node.address)) if is_address(node.address) else report[1]
        return Machine(node, identity, address, login, release, claim)
