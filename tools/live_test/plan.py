"""The test cluster's settings. From the user's stack file come only those that name nothing of their cluster's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Any

import yaml

from components.config import ConfigError, StackConfig, parse
from components.config.block import fold
from components.config.values import tree

from .errors import Refused

Settings = dict[str, Any]

# Never a name, domain, address, VM id, bucket or host: with those, the test could touch what the user has.
_TAKEN = {
    "kubernetes": "version runtime networkPolicy podCidr serviceCidr kubelet registryMirrors packages allowCgroupV1",
    "ingress": "controller",
    "hetzner": "location adminCidrs image gatewayType networkCidr nameservers",
    "proxmox": "endpoint caCertificate insecure node network user "
    "template image imageChecksum imageDatastore datastore",
}
_MACHINE = "serverType image cores memory disk datastore bridge vlan proxmoxNodes template user prepared"
_EXAMPLE_RANGE = "203.0.113."  # RFC 5737: no computer has such an address


@dataclass(frozen=True)
class Plan:
    site: str
    first: Settings  # one control plane
    edited: Settings  # and a worker
    left_out: list[str]

    @property
    def config(self) -> StackConfig:
        return parse(self.edited)


def _read(path: Path) -> Settings:
    try:
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise Refused(f"{path} can't be read: {error.strerror}. Give the path of a stack file.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the line, which may be a secret
        raise Refused(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
    if not isinstance(document, dict) or not isinstance(document.get("config"), dict):
        raise Refused(f"{path} has no `config:` block. examples/ has stack files to start from.")
    return {re.sub(r"(?i)^keelyard:", "", str(key)): value for key, value in document["config"].items()}


def _block(value: object, path: str) -> Settings:
    try:
        return tree({} if value is None else value)
    except (ValueError, TypeError, RecursionError):
        raise Refused(f"{path} must be a block of settings, as in {{key: value}}.") from None


def _split(block: Settings, wanted: Iterable[str]) -> tuple[Settings, list[str]]:
    names = {fold(name): name for name in wanted}
    taken = {names[fold(key)]: value for key, value in block.items() if fold(key) in names}
    return taken, [key for key in block if fold(key) not in names]


def _refuse_encrypted(value: object, path: str) -> None:
    if isinstance(value, dict) and [*value] == ["secure"]:
        raise Refused(f"{path} is encrypted for your own stack. Give a copy of the file that has it in plain text.")
    for key, item in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        _refuse_encrypted(item, f"{path}.{key}".lstrip("."))


def _machine(pools: Settings) -> Settings:
    """Both nodes are like the file's control planes."""
    for name, pool in pools.items():
        taken, _ = _split(_block(pool, f"pools.{name}"), ["role", *_MACHINE.split()])
        if fold(taken.pop("role", "")) == "controlplane":
            return taken
    return {}


def _addresses(first: str | None) -> list[IPv4Interface]:
    how = "Give the first of three free addresses in a row on the VMs' network, as in `--address 192.168.1.240/24`."
    if first is None:
        raise Refused(f"--address is missing. {how}")
    try:
        start = IPv4Interface(first.strip())
        three = [IPv4Interface(f"{start.ip + step}/{start.network.prefixlen}") for step in range(3)]
    except ValueError:
        raise Refused(f"--address: {first!r} is not an IPv4 address. {how}") from None
    if not start.network[0] < three[0].ip < three[2].ip < start.network[-1]:
        raise Refused(f"--address: {start.ip} and the next two are not all hosts of {start.network}. {how}")
    return three


def make(site: str, name: str, path: Path, address: str | None) -> Plan:
    blocks, left_out = _split(_read(path), ["kubernetes", "ingress", site, "pools"])
    if site not in blocks:
        raise Refused(f"{path} has no keelyard:{site} block. Name a stack file like examples/Pulumi.{site}.yaml.")
    machine = _machine(_block(blocks.pop("pools", None), "pools"))
    common: Settings = {"name": name}
    for key, block in blocks.items():
        common[key], others = _split(_block(block, key), _TAKEN[key].split())
        left_out += [f"{key}.{other}" for other in others]
    control, worker = {**machine, "role": "control-plane", "count": 1}, {**machine, "count": 1}
    if site == "proxmox":
        api, *nodes = _addresses(address)
        common["apiEndpoint"] = {"virtualIp": str(api.ip)}
        control["firstAddress"], worker["firstAddress"] = map(str, nodes)
    first = {**common, "pools": {"control": control}}
    plan = Plan(site, first, {**common, "pools": {"control": control, "worker": worker}}, left_out)
    _refuse_encrypted(first, "")
    try:
        hetzner = plan.config.hetzner
    except ConfigError as error:
        raise Refused(f"{error}\nThe settings come from {path}{' and --address' if address else ''}.") from None
    if hetzner and all(cidr.startswith(_EXAMPLE_RANGE) for cidr in hetzner.admin_cidrs):
        raise Refused(f"hetzner.adminCidrs in {path} is still the example. Put this computer's public address there.")
    return plan
