"""What the stack's state holds of one cluster at Hetzner."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..state.last import LastState


class Inventory:
    """`name` is the site's name in Pulumi, and `cluster` the one that its labels carry."""

    def __init__(self, state: LastState, name: str, cluster: str) -> None:
        self.state, self._name, self.cluster = state, name, cluster

    def labelled(self, kind: str) -> dict[str, dict[str, Any]]:
        """The outputs of each resource of a kind, by its name at Hetzner."""
        found = (outputs for _, outputs in self.state.of_type(f":{kind}") if outputs.get("labels"))
        return {item["name"]: item for item in found if item["labels"].get("keelyard/cluster") == self.cluster}

    def parts(self, kind: str, owner: str) -> list[dict[str, Any]]:
        """For the kinds that have no labels. `owner` is `gateway`, `api` or `ingress`."""
        own = re.compile(rf"{re.escape(self._name)}-{owner}(-\d+)?")
        return [outputs for name, outputs in self.state.of_type(f":{kind}") if own.fullmatch(name)]

    def _records(self) -> Iterator[tuple[str, dict[str, Any], bool]]:
        """Each record's domain and outputs, and whether its name in Pulumi lacks the domain, as in format 1."""
        for name, rrset in self.state.of_type("keelyard:hetzner:DnsRecords$hcloud:index/zoneRrset:ZoneRrset"):
            owner = name.rpartition("-")[0]
            domain = re.sub(r"^[@*]\.", "", f"{rrset['name']}.{rrset['zone']}")
            if owner in (f"{self._name}-dns", f"{self._name}-dns-{domain}"):
                yield domain, rrset, owner == f"{self._name}-dns"

    def records(self, domain: str) -> list[dict[str, Any]]:
        return [rrset for of, rrset, _ in self._records() if of == domain]

    def zones(self) -> list[str]:
        return [rrset["zone"] for _, rrset, _ in self._records()]

    @cached_property
    def first_recorded_domain(self) -> str | None:
        """The domain whose records need an alias."""
        return next((domain for domain, _, is_old in self._records() if is_old), None)

    @cached_property
    def first_certified_domain(self) -> str | None:
        """The domain whose certificate needs an alias."""
        old = self.state.of_type(":ManagedCertificate", {f"{self._name}-ingress"})
        return next((name.removeprefix("*.") for _, made in old for name in made.get("domainNames", ())), None)

    @cached_property
    def servers(self) -> dict[str, dict[str, Any]]:
        return self.labelled("Server")

    @cached_property
    def _pins(self) -> dict[str, str]:
        """For each server's name, the id that it had when its host key was pinned. Format 1 kept it in a Command."""
        pins = {f"{name}-{step}": name for name in self.servers for step in ("contact", "network", "setup")}
        found = {}
        for step, outputs in self.state.of_type(":Command", named=pins):
            match outputs.get("triggers"):
                case [str(server_id)] if step.endswith("-contact"):
                    found[pins[step]] = server_id
        return found | {pins[step]: outputs["input"].split()[0] for step, outputs in self.state.of_type(":Stash", pins)}

    def pinned_ids(self) -> set[str]:
        return set(self._pins.values())

    def untouched_servers(self) -> set[str]:
        """Replacements that nobody has logged in to yet: the first login in the state was to an earlier server."""
        return {name for name, pinned in self._pins.items() if self.servers[name].get("id") not in (None, pinned)}
