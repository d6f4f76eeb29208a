"""The node groups' servers at Hetzner."""

import secrets
import time
from collections.abc import Callable
from urllib.parse import urlencode

from . import Record
from .clients import Client, Failed
from .settings import Group, Settings

GROUP_LABEL = "hcloud/node-group"
_CACHE_SECONDS = 6


class Cloud:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._settings, self._clock = settings, clock
        environment = settings.environment
        address = environment.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
        self._api = Client(address, lambda: environment["HCLOUD_TOKEN"])
        # As upstream, it goes on without a key, a network or a firewall that doesn't exist.
        self._keys = self._ids("ssh_keys", environment.get("HCLOUD_SSH_KEY", ""))
        self._networks = self._ids("networks", environment.get("HCLOUD_NETWORK", ""))
        self._firewalls = self._ids("firewalls", environment.get("HCLOUD_FIREWALL", ""))
        self._types = {kind["name"]: kind for kind in self._all("server_types")}
        self._list_servers()

    def _all(self, name: str, **query: str) -> list[Record]:
        items, page = [], 1
        while page:
            answer = self._api.call("GET", f"/{name}?{urlencode({**query, 'page': page, 'per_page': 50})}")
            items += answer[name]
            page = answer["meta"]["pagination"]["next_page"]
        return items

    def _ids(self, name: str, key: str, **query: str) -> list[int]:
        listed = self._all(name, **query) if key else []
        return [item["id"] for item in listed if key in (str(item["id"]), item["name"])]

    def _list_servers(self) -> None:
        self._servers, self._listed_at = self._all("servers"), self._clock()

    def servers(self, group: Group) -> list[Record]:
        """Every server of the project that has the group's label, whoever made it."""
        if self._clock() - self._listed_at >= _CACHE_SECONDS:
            self._list_servers()
        return [server for server in self._servers if server["labels"].get(GROUP_LABEL) == group.name]

    def server_type(self, group: Group) -> Record:
        if group.server_type not in self._types:
            raise Failed(f"server type {group.server_type} not found")
        return self._types[group.server_type]

    def architecture(self, group: Group) -> str:
        return "arm64" if self.server_type(group)["architecture"] == "arm" else "amd64"

    def _create(self, group: Group) -> None:
        kind, image = self.server_type(group), self._settings.images.get(self.architecture(group), "")
        images = self._ids("images", image, architecture=kind["architecture"], include_deprecated="true")
        if not images:
            raise Failed(f"unable to find image {image} with architecture {kind['architecture']}")
        order = {
            "name": f"{group.name}-{secrets.randbits(63):x}",
            "server_type": kind["id"],
            "image": images[0],
            "location": group.location,
            "user_data": group.config.get("cloudInit", ""),
            "labels": {GROUP_LABEL: group.name},
            "ssh_keys": self._keys,
            "networks": self._networks,
            "firewalls": [{"firewall": firewall} for firewall in self._firewalls],
            "public_net": self._settings.public_net,
            "start_after_create": True,
        }
        try:
            self._api.call("POST", "/servers", order)
        except Failed as error:
            raise Failed(f"could not create server type {kind['name']} in region {group.location}: {error}") from None

    def grow(self, group: Group, count: int) -> None:
        if group.location not in (price["location"] for price in self.server_type(group)["prices"]):
            raise Failed(f"server type {group.server_type} not available in region {group.location}")
        errors = []
        for _ in range(count):
            try:
                self._create(group)
            except Failed as error:
                errors.append(str(error))
        self._list_servers()
        if errors:
            raise Failed("failed to create all servers: " + "\n".join(errors))

    def delete(self, server: Record) -> None:
        try:
            self._api.call("DELETE", f"/servers/{server['id']}")
        finally:
            self._list_servers()
