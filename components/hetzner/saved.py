"""Reads what the stack's state holds of one cluster at Hetzner."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..history import migrate
from ..history.saved import Saved, revealed

DNS_RECORDS = "keelyard:hetzner:DnsRecords"

Original = Mapping[str, str]  # what a record held before it was taken over, as its undo step's variables
NO_ORIGINAL: Original = {"ORIGINAL_RECORDS": "", "ORIGINAL_TTL": ""}


def record_id(zone: str, name: str) -> str:
    return f"{zone}/{name}/A"


def domain_of(zone: str, name: str) -> str:
    return re.sub(r"^[@*]\.", "", f"{name}.{zone}")


class SavedResources:
    """`name` is the site's name in Pulumi, and `cluster` the one that its labels carry."""

    def __init__(self, state: Saved, name: str, cluster: str) -> None:
        self._state, self._name, self._cluster = state, name, cluster
        self.servers = self.labelled("Server")

    def labelled(self, kind: str) -> dict[str, dict[str, Any]]:
        """Returns the outputs of each resource of a kind, by its name at Hetzner."""
        found = (outputs for _, outputs in self._state.of_type(f":{kind}") if outputs.get("labels"))
        return {item["name"]: item for item in found if item["labels"].get("keelyard/cluster") == self._cluster}

    def parts(self, kind: str, owner: str) -> list[dict[str, Any]]:
        """Returns the outputs of resources of a kind that has no labels. `owner` is `gateway`, `api` or `ingress`."""
        own = re.compile(rf"{re.escape(self._name)}-{owner}(-\d+)?")
        return [outputs for name, outputs in self._state.of_type(f":{kind}") if own.fullmatch(name)]

    def balancer(self, role: str) -> dict[str, Any]:
        """Returns the outputs of the balancer for `api` or `ingress`. They are empty if there is none."""
        return self.labelled("LoadBalancer").get(f"{self._cluster}-{role}", {})

    def pinned_id(self, server: str) -> str | None:
        """Returns the id that the server had when its host key was pinned."""
        if server not in self.servers:
            return None
        for _, step in self._state.of_type(":Stash", {f"{server}-network", f"{server}-setup"}):
            if step["input"]:  # or else it was put off before it has ever run
                return str(step["input"].split()[0])
        return migrate.pinned_server_id(self._state, server)

    def is_untouched(self, server: str) -> bool:
        """Says whether it is a replacement that nobody has logged in to: the saved login was to an earlier server."""
        pinned = self.pinned_id(server)
        return pinned is not None and self.servers[server].get("id") not in (None, pinned)

    def _rrsets(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Yields each record's domain, name in Pulumi and outputs."""
        older = migrate.records_named_without_domain(self._state, self._name)
        for name, rrset in self._state.of_type(f"{DNS_RECORDS}$hcloud:index/zoneRrset:ZoneRrset"):
            domain = domain_of(rrset["zone"], rrset["name"])
            if name in older or name.removesuffix("-forgotten").rpartition("-")[0] == f"{self._name}-dns-{domain}":
                yield domain, name, rrset

    def _undo_steps(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Yields each undo step's domain, name in Pulumi and variables."""
        for name, outputs in self._state.of_type(f"{DNS_RECORDS}$command:local:Command"):
            variables = revealed(outputs["environment"])
            domain = domain_of(variables["RECORD_ZONE"], variables["RECORD_NAME"])
            if name.removesuffix("-undo").rpartition("-")[0] == f"{self._name}-dns-{domain}":
                yield domain, name, variables

    def records(self) -> list[tuple[str, str]]:
        """Returns the zone and name of each record that is not forgotten."""
        return [(rrset["zone"], rrset["name"]) for _, name, rrset in self._rrsets() if not name.endswith("-forgotten")]

    def recorded_domains(self) -> list[str]:
        """Returns the domains that have a record or an undo step."""
        return sorted({domain for domain, _, _ in (*self._rrsets(), *self._undo_steps())})

    def undo_steps(self, domain: str) -> dict[str, dict[str, str]]:
        """Returns the variables of the domain's undo steps, by their names in Pulumi."""
        return {name: variables for its_domain, name, variables in self._undo_steps() if its_domain == domain}

    def originals(self) -> dict[str, Original]:
        """Returns what earlier runs noted of each record, by its id."""
        return {
            record_id(variables["RECORD_ZONE"], variables["RECORD_NAME"]): {key: variables[key] for key in NO_ORIGINAL}
            for _, _, variables in self._undo_steps()
        }

    def unretained_records(self, domain: str) -> dict[str, dict[str, Any]]:
        """Returns the domain's records that may lack `retain_on_delete`, by their names in Pulumi."""
        if self.undo_steps(domain) and migrate.retains_records(self._state, f"{self._name}-dns-{domain}"):
            return {}
        return {name: rrset for its_domain, name, rrset in self._rrsets() if its_domain == domain}
