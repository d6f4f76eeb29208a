"""What the stack's state holds of one cluster at Hetzner."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..history.saved import Saved, revealed

_DNS = "keelyard:hetzner:DnsRecords"
_RRSET = f"{_DNS}$hcloud:index/zoneRrset:ZoneRrset"


def _domain_of(name: str, zone: str) -> str:
    return re.sub(r"^[@*]\.", "", f"{name}.{zone}")


class Inventory:
    """`name` is the site's name in Pulumi, and `cluster` the one that its labels carry."""

    def __init__(self, state: Saved, name: str, cluster: str) -> None:
        self.state, self._name, self.cluster = state, name, cluster

    def labelled(self, kind: str) -> dict[str, dict[str, Any]]:
        """The outputs of each resource of a kind, by its name at Hetzner."""
        found = (outputs for _, outputs in self.state.of_type(f":{kind}") if outputs.get("labels"))
        return {item["name"]: item for item in found if item["labels"].get("keelyard/cluster") == self.cluster}

    def parts(self, kind: str, owner: str) -> list[dict[str, Any]]:
        """For the kinds that have no labels. `owner` is `gateway`, `api` or `ingress`."""
        own = re.compile(rf"{re.escape(self._name)}-{owner}(-\d+)?")
        return [outputs for name, outputs in self.state.of_type(f":{kind}") if own.fullmatch(name)]

    def _rrsets(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Yields each record's domain, name in Pulumi and outputs. In format 1 the name lacks the domain."""
        for name, rrset in self.state.of_type(_RRSET):
            domain = _domain_of(rrset["name"], rrset["zone"])
            owner = name.removesuffix("-forgotten").rpartition("-")[0]
            if owner in (f"{self._name}-dns", f"{self._name}-dns-{domain}"):
                yield domain, name, rrset

    def _records(self) -> Iterator[tuple[str, dict[str, Any], bool]]:
        """Yields the domain and outputs of each record that is not forgotten, and whether it is from format 1."""
        for domain, name, rrset in self._rrsets():
            if not name.endswith("-forgotten"):
                yield domain, rrset, name.rpartition("-")[0] == f"{self._name}-dns"

    def _undo_steps(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        for name, outputs in self.state.of_type(f"{_DNS}$command:local:Command"):
            variables = revealed(outputs["environment"])
            domain = _domain_of(variables["RECORD_NAME"], variables["RECORD_ZONE"])
            if name.removesuffix("-undo").rpartition("-")[0] == f"{self._name}-dns-{domain}":
                yield domain, name, variables

    def undo_steps(self, domain: str) -> dict[str, dict[str, str]]:
        """Returns the variables of each record's undo step, by the step's name."""
        return {name: variables for of, name, variables in self._undo_steps() if of == domain}

    def recorded_domains(self) -> list[str]:
        """Returns the domains that have a record or an undo step in the state."""
        return sorted({domain for domain, _, _ in (*self._rrsets(), *self._undo_steps())})

    def unretained_records(self, domain: str) -> dict[str, dict[str, Any]]:
        """Returns the records that may lack `retain_on_delete`, as before 0.3.0, by their names in Pulumi."""
        components = self.state.of_type(_DNS, {f"{self._name}-dns-{domain}"})
        if self.undo_steps(domain) and any(outputs.get("retained") is True for _, outputs in components):
            return {}
        return {name: rrset for of, name, rrset in self._rrsets() if of == domain}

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
        for step, outputs in self.state.of_type(":Stash", pins):
            if outputs["input"]:  # or else it was put off before it has ever run
                found[pins[step]] = outputs["input"].split()[0]
        return found

    def pinned_ids(self) -> set[str]:
        return set(self._pins.values())

    def untouched_servers(self) -> set[str]:
        """Replacements that nobody has logged in to yet: the first login in the state was to an earlier server."""
        return {name for name, pinned in self._pins.items() if self.servers[name].get("id") not in (None, pinned)}
