"""Makes the VMs, and the image that they are made from."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pulumi
import pulumi_proxmoxve as proxmox
from pulumi import ComponentResource, Output, ResourceOptions

from ..config import Node
from ..config.errors import refuse
from ..engine.declare import output_of
from ..engine.login import Login
from ..engine.private import wait_for, without_dependencies
from ..engine.site import HALF_MADE, Disks, Hardware, Machine, Place, Request, Undeleted
from ..engine.step import Relay, Script, Step, run_scripts
from ..history.record import keeps_disks
from . import checks, hardware
from .client import Client
from .images import Images, saved_images
from .leases import Leases
from .live_vm import Change, LiveVm, device
from .ownership import saved_vms
from .provider import provider
from .resolvers import set_resolvers
from .spec import VmSpec
from .start_order import set_start_order
from .survey import survey

_NO_LOGIN = (
    "The usual cause is an old template without cloud-init, which sets up no user, key or address. "
    "Look at the VM's console in Proxmox; docs/proxmox.md shows how to make a template."
)


def _warn_of_other_template(spec: VmSpec, cloned: int | None) -> None:
    if cloned != spec.template_id:
        remedy = f"New nodes get what the file says: {spec.node.pool.new_numbers}."
        pulumi.log.warn(f"{spec.node.name} keeps what it was made with: template {cloned}. {remedy}")


def _install_agent(machine: Machine) -> Step | None:
    if not machine.node.pool.guest_agent:
        return None
    files = ["ssh/scripts/apt.sh", "proxmox/scripts/guest-agent.sh"]
    data = {"NODE": machine.name, "PREPARED": machine.node.pool.prepared}
    return Step(
        "guest-agent", run_scripts(machine.login, Script("guest-agent", files, data, [machine.id], secret=False))
    )


class VirtualMachines(ComponentResource):
    """Has a VM for each node, cloned from a template or made from a cloud image. It needs only an API token."""

    def __init__(self, request: Request) -> None:
        super().__init__("keelyard:proxmox:VirtualMachines", request.name, None, request.opts)
        settings = request.config.proxmox
        assert settings
        self._request, self._settings = request, settings
        given: Any = self.get_provider("proxmoxve:index:Provider")
        if not (token := given and wait_for(given.api_token)):
            refuse(checks.token_problems(settings))
        self._client = Client(settings, token)
        self._mark = f"keelyard-{request.keys.stack_id()}"
        self._saved = saved_vms(request.saved)
        found = survey(self._client, settings, request, self._mark)
        self._provider = given or provider(request.name, settings, self._client, self)
        self._leases = Leases(self, request.config, request.saved)
        self._options = ResourceOptions(parent=self, provider=self._provider)
        frozen = {name: one for name, one in saved_images(request).items() if one["nodeName"] in found.offline_hosts}
        self._images = Images(request, self._options, frozen)
        for name, saved in found.held.items():
            self._hold(name, saved, is_stranded=name not in found.unprotected)
        due = [name for name in found.leaving if name not in found.held]
        request.parts.add(Undeleted(held=sorted(found.held), due=sorted(due)))
        self.machines: list[Machine] = []
        for spec in found.specs:
            change = found.changes.get(spec.node.name, Change())
            self.machines.append(self._machine(spec.node, self._vm(spec), change))
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _hold(self, name: str, saved: Mapping[str, Any], *, is_stranded: bool) -> None:
        """Keeps a VM in the state that is no longer a node."""
        ignored = ResourceOptions(ignore_changes=hardware.ignored_inputs(is_stranded=is_stranded))
        proxmox.VmLegacy(
            name,
            name=name,
            node_name=saved["nodeName"],
            vm_id=int(saved["vmId"]),
            tags=saved["tags"],
            protection=False,
            opts=ResourceOptions.merge(self._options, ignored),
        )

    def _vm(self, spec: VmSpec) -> proxmox.VmLegacy:
        request, node = self._request, spec.node
        rebuild = request.rebuild(node.name)
        image = None if spec.template_id else self._images.volume(spec)
        is_known = node.name in request.last.nodes
        pinned = request.saved.triggers(f"{node.name}-pin-host-key")  # after a fresh start, it may be the VM before
        has_logged_in = is_known or pinned == [request.last.machines.get(node.name)]
        may_be_half_made = node.vm_id in self._saved and not has_logged_in
        holds_disks = keeps_disks(request.config, node) and node.name not in request.edit.given_up
        # Its disks are empty. Pulumi replaces no resource that is protected both before and after a run
        # (pulumi/pulumi: pkg/resource/deploy/step_generator.go).
        if node.name in request.edit.outdated:
            holds_disks = False
        vm = proxmox.VmLegacy(
            node.name,
            name=node.name,
            node_name=spec.host,
            vm_id=node.vm_id,
            description=f"Made by Keelyard ({self._mark}). Edit the stack file, not this VM.",
            tags=sorted({"keelyard", self._mark, *node.pool.tags}),
            protection=request.config.protect,
            on_boot=True,
            started=True,
            stop_on_destroy=True,  # a clean shutdown waits half an hour for an agent that may be missing
            reboot_after_update=False,
            **hardware.arguments(spec, image, request.keys.public_key),
            opts=ResourceOptions(
                parent=self,
                provider=self._provider,
                # Clones at once time out on locks.
                depends_on=[*(machine.resource for machine in self.machines[-1:]), *rebuild.after],
                ignore_changes=hardware.ignored_inputs(is_stranded=spec.is_stranded),
                protect=(holds_disks and not may_be_half_made) or None,
                delete_before_replace=True,
                replace_on_changes=None if is_known else [HALF_MADE],
                replacement_trigger=f"{node.vm_id} {node.address}{rebuild.suffix}",
            ),
        )
        vm.clone.apply(lambda clone: _warn_of_other_template(spec, clone.vm_id if clone else None))
        return vm

    def _machine(self, node: Node, vm: proxmox.VmLegacy, change: Change) -> Machine:
        identity: Output[str] = vm.smbios.uuid
        address = Output.from_input(node.address) if node.address else self._leases.address(node, vm, identity)
        user: Output[str] = Output.unsecret(vm.initialization.user_account.username)
        keys = self._request.keys
        first = Login(node.name, address, keys.private_key, None, user, spares=keys.spares())
        files = ["ssh/scripts/first-login.sh", "proxmox/scripts/pin-host-key.sh"]
        relay = Relay([first], Script("pin-host-key", files, {"NODE": node.name}, [identity]), 240, _NO_LOGIN)
        pin = self._request.steps.declare(Step("pin-host-key", relay, subject=node.name, released_as="contact"), self)
        live = LiveVm(self._client, node)
        devices = {disk.id: device(disk) for disk in node.pool.data_disks}
        machine = Machine(
            node,
            identity,
            address,
            login=replace(first, host_key=Output.unsecret(output_of(pin))),
            resource=vm,
            ready=pin,
            place=Place("proxmox", without_dependencies(vm.node_name)),
            hardware=Hardware(", ".join(change.words), live.is_off, live.start, partial(live.change_and_start, change)),
            disks=Disks(devices, attach=partial(live.attach_disks, node.pool.datastore or self._settings.datastore)),
        )
        steps = (set_start_order(live, machine), set_resolvers(self._settings, machine), _install_agent(machine))
        for step in filter(None, steps):
            machine = replace(machine, ready=self._request.steps.declare(step, self, machine, [machine.ready]))
        return machine
