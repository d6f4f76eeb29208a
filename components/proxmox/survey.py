"""Looks at Proxmox before anything is made. Only a VM that is about to be made can be refused."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from ..config import ConfigError, Node, Problem, StackConfig, plan_nodes
from ..config.errors import refuse
from ..config.nodes import majority
from ..history.saved import Saved
from . import cloning, firewall, hardware, host_checks, placement, resizing, template_checks
from .api import Api, Unreachable
from .inventory import Inventory
from .live_vm import Change
from .ownership import Ownership, saved_vms
from .settings import Proxmox
from .template import Template


@dataclass(frozen=True)
class Source:
    """What a VM is made from. One that exists has one too, for `pulumi up --replace`."""

    template: Template
    first_datastore: str | None = None
    change: Change = field(default_factory=Change)  # what this run does to the VM that exists


def survey(
    api: Api,
    config: StackConfig,
    nodes: Sequence[Node],
    mark: str,
    known: Container[str],
    state: Saved,
    rebuilt: Container[str],
) -> dict[str, Source]:
    """By the nodes' names."""
    settings = config.proxmox
    assert settings
    try:
        found = _Survey(api, settings, nodes, mark, state)
        new = [n for n in nodes if not found.owners.exists(n) or not (found.owners.is_set_up(n) or n.name in known)]
        problems = [problem for node in nodes for problem in found.owners.problems(node)]
        staying = [node for node in nodes if node not in new and node.name not in rebuilt]
        made = [node for node in nodes if node not in staying]
        problems += [problem for node in made for problem in found.problems(config, node)]
        changes = found.compare(staying, problems, resizes=config.maintenance.resize)
        hosts = {n.name: found.host(n) if n in staying else placement.host_of(settings, n) for n in nodes}
        problems += resizing.pci_problems(
            found.inventory, nodes, hosts, [n for n in nodes if n not in staying or n.name in changes]
        )
        for warning in majority(
            plan_nodes(config), hosts, "Give the control planes three proxmoxNodes, if you have them"
        ):
            pulumi.log.warn(warning)
        warnings = [*(warning for node in made for warning in found.warnings(node)), *found.inventory.warnings()]
        for warning in dict.fromkeys(warnings):
            pulumi.log.warn(warning)
        refuse(problems)
        return {node.name: found.source(node, changes.get(node.name, Change())) for node in nodes}
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run() and any(node.name not in known or node.name in rebuilt for node in nodes):
            raise ConfigError([Problem("proxmox.endpoint", f"{why}. Check the address, and try again")]) from None
        pulumi.log.warn(f"{why}, so the template and the VM ids are not checked.")
        return {node.name: Source(Template(), placement.datastore(settings, node, Template())) for node in nodes}


class _Survey:
    def __init__(self, api: Api, settings: Proxmox, nodes: Sequence[Node], mark: str, state: Saved) -> None:
        self._settings, self.inventory, saved = settings, Inventory(api), saved_vms(state)
        self._listed: dict[int, Any] = {int(vm["vmid"]): vm for vm in api.get("cluster/resources", type="vm")}
        self._saved = saved
        self.owners = Ownership(api, self._listed, saved, mark)
        wanted = {placement.template_id(settings, node) for node in nodes}
        self._templates = {
            vm_id: Template.read(vm["node"], api.get(f"nodes/{vm['node']}/qemu/{vm_id}/config"))
            for vm_id, vm in self._listed.items()
            if vm.get("template") and vm["type"] == "qemu" and vm_id in wanted
        }
        self._bridges_in_use = {
            (vm["nodeName"], card.get("bridge"))
            for vm_id, vm in saved.items()
            if self._listed.get(vm_id, {}).get("status") == "running"
            for card in filter(None, vm.get("networkDevices") or ())
        }

    def _template(self, node: Node) -> Template | None:
        number = placement.template_id(self._settings, node)
        return self._templates.get(number) if number else Template()

    def source(self, node: Node, change: Change) -> Source:
        template, host = self._template(node) or Template(), placement.host_of(self._settings, node)
        wanted = placement.datastore(self._settings, node, template)
        return Source(template, cloning.first_datastore(self.inventory, template, host, wanted), change)

    def host(self, node: Node) -> str:
        return str(self._listed[node.vm_id or 0]["node"])

    def _was_made_so(self, node: Node) -> bool:
        saved = self._saved[node.vm_id or 0]
        has = (saved["cpu"]["cores"], saved["memory"]["dedicated"], saved["disks"][0]["size"])
        return has == hardware.size(node, self._template(node) or Template()) and node.pool.pci_devices is None

    def compare(self, nodes: Sequence[Node], problems: list[Problem], *, resizes: bool) -> dict[str, Change]:
        """What is due, by node. It costs a question for each VM, so it passes over those that should not differ."""
        due: dict[str, Change] = {}
        for node in (node for node in nodes if resizes or not self._was_made_so(node)):
            if not (config := self.inventory.config_of(self.host(node), node.vm_id or 0)):
                continue
            vm = Template.read(self.host(node), config)
            change, shrinks = resizing.change(node, vm), list(resizing.shrinking(node, vm))
            if resizes:
                problems += shrinks
                due |= {node.name: change} if change.words else {}
                continue
            for problem in shrinks:
                pulumi.log.warn(f"{problem.message}.")
            if change.words:
                remedy = "To resize it, which restarts it, set `maintenance.resize: true`."
                pulumi.log.warn(
                    f"{node.name} keeps what it has, and doesn't go from {', '.join(change.words)}. {remedy}"
                )
        return due

    def problems(self, config: StackConfig, node: Node) -> Iterator[Problem]:
        settings, template = self._settings, self._template(node)
        yield from host_checks.problems(self.inventory, settings, node, template, self._bridges_in_use)
        if not (number := placement.template_id(settings, node)):
            return
        if template:
            yield from template_checks.problems(self.inventory, settings, node, template)
            yield from cloning.problems(self.inventory, settings, node, template)
            if template.uses_firewall and template.node and (rules := self.inventory.firewall(template.node, number)):
                yield from firewall.problems(config, node, rules)
        else:
            is_guest = number in self._listed
            found = f"{number} is not a template of a VM" if is_guest else f"the token sees no template {number}"
            yield Problem(placement.path(node, "template", "proxmox.template"), f"{found}. {template_checks.HOW_TO}")

    def warnings(self, node: Node) -> Iterator[str]:
        if template := self._template(node):
            yield from template_checks.warnings(self._settings, node, template)
