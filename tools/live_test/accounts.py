"""Asks a cloud's own API what it holds of the test cluster. It only reads."""

import os
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import hcloud
import requests

from components.config import ConfigError, StackConfig, plan_nodes
from components.proxmox.client import Client, Unreachable
from components.proxmox.settings import whole_token
from components.proxmox.spec import VmSpec

from .errors import Failed, Refused

# In an order in which they can be deleted.
_HETZNER_KINDS = ("load_balancer", "server", "primary_ip", "firewall", "network", "placement_group", "ssh_key")


class Thing(NamedTuple):
    kind: str
    name: str
    removal: str  # how the user can remove it

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Account(Protocol):
    def things(self) -> list[Thing]:
        """Raises Failed when it could not ask: that is never an empty list."""


class Hetzner:
    def __init__(self, config: StackConfig) -> None:
        self._cluster = config.name
        remedy = "Set it to a read and write token of the project"
        if not (token := os.environ.get("HCLOUD_TOKEN", "").strip()):
            raise Refused(f"HCLOUD_TOKEN is not set. {remedy}.")
        if len(token) != 64 or not (token.isascii() and token.isalnum()):
            raise Refused(f"HCLOUD_TOKEN has {len(token)} characters, not 64 letters and digits. {remedy}.")
        endpoint = os.environ.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
        self._client = hcloud.Client(token, endpoint, "keelyard", timeout=20)

    def things(self) -> list[Thing]:
        try:
            return [thing for kind in _HETZNER_KINDS for thing in self._list(kind)]
        except hcloud.APIException as error:
            if error.code == "unauthorized":
                raise Failed("Hetzner does not accept HCLOUD_TOKEN. Set it to a read and write token") from None
            raise Failed(f"Hetzner's API answered: {error.message} ({error.code})") from None
        except requests.RequestException as error:
            raise Failed(f"Hetzner's API did not answer ({type(error).__name__})") from None

    def _list(self, kind: str) -> Iterator[Thing]:
        page = 1
        while page:
            query = {"label_selector": f"keelyard/cluster={self._cluster}", "page": page}
            answer = self._client.request("GET", f"/{kind}s", params=query)
            for item in answer[f"{kind}s"]:
                removal = f"hcloud {kind.replace('_', '-')} delete {item['id']}"
                yield Thing(kind.replace("_", " "), item["name"], removal)
            page = answer["meta"]["pagination"]["next_page"]


class Proxmox:
    def __init__(self, config: StackConfig) -> None:
        assert config.proxmox
        if not (token := os.environ.get("PROXMOX_VE_API_TOKEN", "").strip()):
            raise Refused("PROXMOX_VE_API_TOKEN is not set. Set it to an API token, as user@realm!name=secret.")
        try:
            whole_token(token)
        except ValueError as error:
            raise Refused(f"PROXMOX_VE_API_TOKEN {error}.") from None
        self._prefix, self._settings, self._nodes = f"{config.name}-", config.proxmox, plan_nodes(config)
        self._api = Client(config.proxmox)

    def things(self) -> list[Thing]:
        try:
            return [*self._machines(), *self._images()]
        except Unreachable as why:
            raise Failed(str(why)) from None
        except ConfigError as error:
            found = "; ".join(f"{path}: {message}" for path, message in error.problems)
            raise Failed(found.replace("proxmox.apiToken", "PROXMOX_VE_API_TOKEN")) from None

    def _machines(self) -> Iterator[Thing]:
        listed = {int(vm["vmid"]): vm for vm in self._api.get("cluster/resources", type="vm")}
        named = {vm_id: vm for vm_id, vm in listed.items() if vm.get("name", "").startswith(self._prefix)}
        for vm_id, vm in named.items():
            yield Thing("VM", vm["name"], f"on {vm['node']}: qm stop {vm_id}; qm destroy {vm_id} --purge")
        # A VM may be listed without a name, or be hidden from the token.
        for node in self._nodes:
            vm_id = node.vm_id or 0
            if not listed.get(vm_id, {}).get("name") and not self._api.is_free(vm_id):
                yield Thing("VM id", str(vm_id), f"find it in Proxmox, and remove it only if it is {node.name}")

    def _images(self) -> Iterator[Thing]:
        hosts = {VmSpec(self._settings, node).host for node in self._nodes} if self._settings.image else ()
        for host in hosts:
            path = f"nodes/{host}/storage/{self._settings.image_datastore}/content"
            if (files := self._api.get(path, content="import")) is None:
                raise Failed(f"Proxmox refused to list /{path}. An image needs PVE 8.4 or later")
            for file in files:
                if file["volid"].rpartition("/")[2].startswith(self._prefix):
                    yield Thing("image", file["volid"], f"on {host}: pvesm free {file['volid']}")


def of(config: StackConfig) -> Account:
    return Hetzner(config) if config.hetzner else Proxmox(config)
