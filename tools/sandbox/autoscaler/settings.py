"""The flags, the environment and the cluster's config file. All are read once, at the start."""

import argparse
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import Record

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LENGTH = r"(\d+(?:\.\d+)?)(ms|s|m|h)"


class Mistake(Exception):
    """The real one would exit at its start."""


@dataclass(frozen=True)
class Group:
    name: str
    least: int
    most: int
    server_type: str
    location: str
    config: Record


@dataclass(frozen=True)
class Settings:
    flags: argparse.Namespace
    groups: list[Group]
    images: Record
    public_net: Record
    environment: Mapping[str, str]


def _boolean(text: str) -> bool:
    if text in ("1", "t", "T", "true", "True", "TRUE"):
        return True
    if text in ("0", "f", "F", "false", "False", "FALSE"):
        return False
    raise ValueError(f"{text!r} is not a boolean")


def _duration(text: str) -> float:
    if text != "0" and not re.fullmatch(f"({_LENGTH})+", text):
        raise ValueError(text)
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_LENGTH, text))


def _flags(arguments: Sequence[str]) -> argparse.Namespace:
    """Only some of the real flags are known. A wait that is given lasts that long; the defaults are shortened."""
    parser = argparse.ArgumentParser("cluster-autoscaler", allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--cloud-provider", choices=["hetzner"])
    parser.add_argument("--nodes", action="append", default=[])
    parser.add_argument("--expander", choices=["least-waste"])
    parser.add_argument("--balancing-ignore-label", action="append")
    parser.add_argument("--scale-down-utilization-threshold", type=float, default=0.5)
    parser.add_argument("--v", "-v", type=int)
    for name, seconds in (
        ("scan-interval", 2),
        ("node-delete-delay-after-taint", 5),
        ("scale-down-unneeded-time", 40),
        ("scale-down-unready-time", 80),
        ("scale-down-delay-after-add", 40),
        ("initial-node-group-backoff-duration", 30),
        ("max-node-provision-time", 300),
    ):
        parser.add_argument(f"--{name}", type=_duration, default=seconds)
    for name, default in (
        ("enforce-node-group-min-size", False),
        ("balance-similar-node-groups", False),
        ("skip-nodes-with-system-pods", True),
        ("skip-nodes-with-local-storage", True),
        ("cordon-node-before-terminating", None),  # it depends on the version
        ("leader-elect", True),
    ):
        parser.add_argument(f"--{name}", type=_boolean, nargs="?", const=True, default=default)
    try:
        flags, unknown = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise Mistake(str(error)) from None
    if unknown:
        raise Mistake(f"unknown flag: {unknown[0]} (the sandbox's stand-in knows only some of the real flags)")
    if not flags.cloud_provider:
        raise Mistake("--cloud-provider is not hetzner")
    return flags


def _is_text_map(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


def _is_node_config(config: object) -> bool:
    if not isinstance(config, dict):
        return False
    taints = config.get("taints") or []
    return (
        isinstance(config.get("cloudInit", ""), str)
        and _is_text_map(config.get("labels") or {})
        and isinstance(taints, list)
        and all(map(_is_text_map, taints))
    )


def _cluster_config(path: str) -> Record:
    if not path:
        raise Mistake("HCLOUD_CLUSTER_CONFIG_FILE is not specified")
    try:
        config = json.loads(Path(path).read_text())
    except (OSError, ValueError) as error:
        raise Mistake(f"can't read the cluster config file: {error}") from None
    if not isinstance(config, dict) or not isinstance(config.get("nodeConfigs"), dict) or not config["nodeConfigs"]:
        raise Mistake("the cluster config file has no nodeConfigs")
    if not _is_text_map(config.get("imagesForArch", {})) or not all(
        map(_is_node_config, config["nodeConfigs"].values())
    ):
        raise Mistake("a field of the cluster config file has the wrong type")
    return config


def _group(spec: str, configs: Record) -> Group:
    found = re.fullmatch(r"([-+]?\d+):([-+]?\d+):([^:]*):([^:]*):(.*)", spec)
    if not found:
        raise Mistake(f"the pool spec {spec} is not MIN:MAX:TYPE:LOCATION:NAME")
    least, most, server_type, location, name = found.groups()
    if name not in configs:
        raise Mistake(f"no node config for the node group {name}")
    return Group(name, int(least), int(most), server_type.lower(), location.lower(), configs[name])


def read(arguments: Sequence[str], environment: Mapping[str, str]) -> Settings:
    flags = _flags(arguments)
    if not environment.get("HCLOUD_TOKEN"):
        raise Mistake("HCLOUD_TOKEN is not specified")
    config = _cluster_config(environment.get("HCLOUD_CLUSTER_CONFIG_FILE", ""))
    public_net = {}
    for field, variable in (("enable_ipv4", "HCLOUD_PUBLIC_IPV4"), ("enable_ipv6", "HCLOUD_PUBLIC_IPV6")):
        try:
            public_net[field] = _boolean(environment.get(variable) or "true")
        except ValueError as error:
            raise Mistake(f"{variable}: {error}") from None
    groups = [_group(spec, config["nodeConfigs"]) for spec in flags.nodes]
    return Settings(flags, groups, config.get("imagesForArch", {}), public_net, environment)
