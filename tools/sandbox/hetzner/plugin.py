"""Stands in for pulumi-hcloud."""

import base64
import hashlib
import os
import secrets
import time
from collections import Counter
from datetime import UTC, datetime

from ..home import Record
from ..plugins.plugin import UNKNOWN, Plugin, Refused, Resource
from . import fabric, refusals, servers
from .project import Project
from .rules import RULES

_COMPUTED = {"PrimaryIp": "ipAddress", "FloatingIp": "ipAddress", "LoadBalancer": "ipv4", "Server": "ipv4Address"}
_ACTION_SECONDS = 0.1


def _state(item: Record) -> Record:
    state = {key: value for key, value in item.items() if key not in ("kind", "provided")}
    if "userData" in state:
        state["userData"] = base64.b64encode(hashlib.sha1(state["userData"].encode()).digest()).decode()
    return state


def _public_address(project: Project, item: Record) -> str:
    public = item.get("publicNets", [{}])[0]
    if not public.get("ipv4Enabled", True):
        return ""
    return project.get("PrimaryIp", public["ipv4"])["ipAddress"] if "ipv4" in public else project.free_public_address()


class HetznerPlugin(Plugin):
    _changing: Counter[str] = Counter()

    def _act_on_balancer(self, resource: Resource, inputs: Record) -> None:
        """A balancer is locked during each action. Only a service's calls don't try again."""
        if balancer := str(inputs.get("loadBalancerId", "")):
            if resource.kind == "LoadBalancerService" and self._changing[balancer]:
                raise Refused("cannot perform operation because the load balancer is locked (locked)")
            self._changing[balancer] += 1
            time.sleep(_ACTION_SECONDS)
            self._changing[balancer] -= 1

    def configure(self, settings: Record) -> None:
        token = settings.get("token") or os.environ.get("HCLOUD_TOKEN", "")
        if len(token) != 64:
            raise Refused("entered token is invalid (must be exactly 64 characters long)")

    def check(self, resource: Resource, old: Record, new: Record) -> Record:
        if resource.kind not in RULES:
            raise Refused(f"the sandbox has no stand-in for {resource.type}")
        if missing := [field for field in RULES[resource.kind].required.split() if field not in new]:
            raise Refused(f"Missing required argument: {', '.join(missing)}")
        if "datacenter" in new:
            raise Refused("the datacenter attribute has been removed; use location")
        if "name" not in new and any("name" in fields.split() for fields in RULES[resource.kind].unique):
            automatic = old["name"] if old.get("__defaults") else f"{resource.name}-{secrets.token_hex(4)[:7]}"
            return {**new, "name": automatic, "__defaults": ["name"]}
        return new

    def replaces(self, resource: Resource, old: Record, new: Record) -> list[str]:
        return [field for field in RULES[resource.kind].replaces.split() if old.get(field) != new.get(field)]

    def deletes_first(self, resource: Resource, new: Record) -> bool:
        return RULES[resource.kind].named_deletes_first and "__defaults" not in new

    def preview(self, resource: Resource, state: Record, new: Record) -> Record:
        computed = _COMPUTED.get(resource.kind)
        return {**new, computed: state.get(computed, UNKNOWN)} if computed else new

    def create(self, resource: Resource, inputs: Record) -> tuple[str, Record]:
        self._act_on_balancer(resource, inputs)
        if resource.kind == "Server":
            for reason in refusals.out_of_stock(self.home.read("faults"), inputs["serverType"], inputs["location"]):
                raise Refused(reason)
        with self.home.edit("hetzner") as record:
            project, rules = Project(record), RULES[resource.kind]
            if rules.accepts_itself and (same := project.all(resource.kind, **inputs)):
                return same[0]["id"], _state(same[0])
            identifier = rules.identifier.format(**inputs) or project.new_id()
            item = {**inputs, "kind": resource.kind, "id": identifier}
            if computed := _COMPUTED.get(resource.kind):
                item[computed] = _public_address(project, item)
            self._save(project, item, new=True)
            if resource.kind == "Server":
                record.setdefault("created", {})[identifier] = datetime.now(UTC).isoformat(timespec="seconds")
            if resource.kind == "ManagedCertificate":
                record.setdefault("issued", []).append(item["domainNames"])
        if resource.kind == "Server" and self.home.has_nodes:
            servers.boot(self.home, project, item)
        return identifier, _state(item)

    def keeps_half_made(self, resource: Resource) -> bool:
        return not RULES[resource.kind].lost_when_half_made

    def read(self, resource: Resource, state: Record) -> Record | None:
        if self.home.read("faults").get("apiDown"):
            if RULES[resource.kind].lost_when_unreadable:
                return None
            raise Refused("service unavailable (unavailable)")
        item = Project(self.home.read("hetzner")).items.get(resource.id)
        return item and _state(item)

    def inputs_after_read(self, resource: Resource, inputs: Record) -> Record:
        """The provider reads `backups` back, and compares it with its default of false."""
        item = Project(self.home.read("hetzner")).items[resource.id]
        inputs = {**inputs, **{field: item[field] for field in ("gateway", "serverType") if field in inputs}}
        return {**inputs, "backups": True} if item.get("backups") else inputs

    def inputs_of_import(self, resource: Resource, state: Record) -> Record:
        return {key: value for key, value in state.items() if key not in ("id", *_COMPUTED.values())}

    def update(self, resource: Resource, state: Record, inputs: Record) -> Record:
        self._act_on_balancer(resource, inputs)
        with self.home.edit("hetzner") as record:
            project = Project(record)
            old = project.get(resource.kind, resource.id)
            item = {
                **{key: old[key] for key in ("kind", "id", "serverId", *_COMPUTED.values()) if key in old},
                **inputs,
            }
            if "serverType" in inputs and inputs["serverType"] == state["serverType"]:  # it sends only what changed
                item["serverType"] = old["serverType"]
            if old.get("publicNets") != item.get("publicNets"):
                item["ipv4Address"] = _public_address(project, item)
            self._save(project, item, new=False)
        disruptive = any(old.get(field) != item.get(field) for field in ("serverType", "publicNets", "networks"))
        if old.get("ipv4Address") != item.get("ipv4Address") and self.home.has_nodes:
            servers.readdress(self.home, project, item)
        elif disruptive and self.home.has_nodes:
            servers.power_cycle(self.home, item)
        return _state(item)

    def delete(self, resource: Resource, state: Record) -> None:
        self._act_on_balancer(resource, state)
        with self.home.edit("hetzner") as record:
            project = Project(record)
            if resource.kind != "Server" and resource.id not in project.items:
                return
            item = project.get(resource.kind, resource.id)
            if reason := next(refusals.against_deleting(project, item), None):
                raise Refused(reason)
            for address in project.all("FloatingIp", serverId=item["id"]):
                del address["serverId"]
            for gone in (*project.parts(item), item):
                del project.items[gone["id"]]
                if self.home.has_nodes:
                    fabric.converge(self.home, project, gone)
        if resource.kind == "Server" and self.home.has_nodes:
            servers.delete(self.home, item)

    def _save(self, project: Project, item: Record, *, new: bool) -> None:
        if reason := next(refusals.against_saving(project, item, new=new), None):
            raise Refused(reason)
        project.items[item["id"]] = item
        if self.home.has_nodes:
            fabric.converge(self.home, project, item)
