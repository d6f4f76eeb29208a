"""The VMs, and the image that they are made from."""

import hashlib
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
from ..engine.machine import HALF_MADE, Disks, Hardware, Machine, Place
from ..engine.private import wait_for, without_dependencies
from ..engine.script import Script
from ..engine.site import Rebuild, Request
from ..engine.step import Relay, Step
from ..history.record import keeps_disks
from . import credentials, hardware
from .api import Api
from .leases import Leases
from .live_vm import LiveVm, device
from .ownership import saved_vms
from .placement import host_of, template_id
from .provider import provider
from .survey import Source, survey

_NO_LOGIN = (
    "The usual cause is an old template without cloud-init, which sets up no user, key or address. "
    "Look at the VM's console in Proxmox; docs/proxmox.md shows how to make a template."
)


class VirtualMachines(ComponentResource):
    """A VM for each node, cloned from a template or made from a cloud image. An API token is all that it needs."""

    def __init__(self, request: Request) -> None:
        super().__init__("keelyard:proxmox:VirtualMachines", request.name, None, request.opts)
        name, config, nodes, keys, state = request.name, request.config, request.nodes, request.keys, request.saved
        known, given_up, self._steps = request.edit.last.nodes, request.edit.given_up, request.steps
        assert config.proxmox
        self._config, self._settings, self._keys, self._known = config, config.proxmox, keys, known
        self._protected = {node.name for node in nodes if keeps_disks(config, node) and node.name not in given_up}
        given: Any = self.get_provider("proxmoxve:index:Provider")
        if not (token := given and wait_for(given.api_token)):
            refuse(credentials.problems(config.proxmox))
        self._mark, api = f"keelyard-{keys.stack_id()}", Api(config.proxmox, token)
        self._saved, self._state = saved_vms(state), state
        sources = survey(api, config, nodes, self._mark, known, state, request.edit.rebuilds.machines)
        self._provider = given or provider(name, config.proxmox, api, self)
        self._leases = Leases(self, config, state)
        self._images: dict[str, Output[str]] = {}
        self.machines: list[Machine] = []
        for node in nodes:
            vm = self._vm(node, sources[node.name], request.rebuild(node.name))
            live, change = LiveVm(api, node), sources[node.name].change
            devices = {disk.id: device(disk) for disk in node.pool.data_disks}
            self.machines.append(
                replace(
                    self._pin_host_key(node, vm),
                    place=Place("proxmox", without_dependencies(vm.node_name)),
                    hardware=Hardware(", ".join(change.words), live.is_off, partial(live.change_and_start, change)),
                    disks=Disks(
                        devices, (), partial(live.attach_disks, node.pool.datastore or config.proxmox.datastore)
                    ),
                )
            )
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _image(self, host: str) -> Output[str]:
        url, checksum = str(self._settings.image), self._settings.image_checksum
        if host not in self._images:
            name = f"{self._config.name}-{host}-{hashlib.sha256(f'{url} {checksum}'.encode()).hexdigest()[:8]}"
            self._images[host] = proxmox.download.File(
                name,
                node_name=host,
                datastore_id=self._settings.image_datastore,
                content_type="import",
                url=url,
                file_name=f"{name}.{'raw' if url.endswith('.raw') else 'qcow2'}",  # Ubuntu's .img is qcow2
                checksum=checksum,
                checksum_algorithm=checksum and f"sha{len(checksum) * 4}",
                overwrite=False,  # or each new image upstream would replace it
                overwrite_unmanaged=True,  # what a killed run left; the name is this cluster's own
                upload_timeout=1800,
                opts=ResourceOptions(parent=self, provider=self._provider, delete_before_replace=True),
            ).id
        return self._images[host]

    def _vm(self, node: Node, source: Source, rebuild: Rebuild) -> proxmox.VmLegacy:
        host, template = host_of(self._settings, node), source.template
        image = None if template_id(self._settings, node) else self._image(host)
        may_be_half_made = node.vm_id in self._saved and not self._has_logged_in(node)
        vm = proxmox.VmLegacy(
            node.name,
            name=node.name,
            node_name=host,
            vm_id=node.vm_id,
            description=f"Made by Keelyard ({self._mark}). Edit the stack file, not this VM.",
            tags=sorted({"keelyard", self._mark, *node.pool.tags}),
            protection=self._config.protect,
            on_boot=True,
            started=True,
            stop_on_destroy=True,  # a clean shutdown waits half an hour for an agent that may be missing
            reboot_after_update=False,
            **hardware.arguments(self._settings, node, template, source.first_datastore, image, self._keys.public_key),
            opts=ResourceOptions(
                parent=self,
                provider=self._provider,
                # Clones at once time out on locks.
                depends_on=[*(machine.resource for machine in self.machines[-1:]), *rebuild.after],
                ignore_changes=hardware.KEPT_AS_MADE.split(),
                protect=(node.name in self._protected and not may_be_half_made) or None,
                delete_before_replace=True,
                replace_on_changes=None if node.name in self._known else [HALF_MADE],
                replacement_trigger=f"{node.vm_id} {node.address}{rebuild.suffix}",
            ),
        )
        vm.clone.apply(lambda clone: self._compare(node, clone.vm_id if clone else None))
        return vm

    def _has_logged_in(self, node: Node) -> bool:
        return node.name in self._known or bool(self._state.triggers(f"{node.name}-pin-host-key"))

    def _compare(self, node: Node, cloned: int | None) -> None:
        if cloned != template_id(self._settings, node):
            remedy = f"New nodes get what the file says: {node.pool.new_numbers}."
            pulumi.log.warn(f"{node.name} keeps what it was made with: template {cloned}. {remedy}")

    def _pin_host_key(self, node: Node, vm: proxmox.VmLegacy) -> Machine:
        identity: Output[str] = vm.smbios.uuid
        address = Output.from_input(node.address) if node.address else self._leases.address(node, vm, identity)
        user: Output[str] = Output.unsecret(vm.initialization.user_account.username)
        first = Login(node.name, address, self._keys.private_key, None, user)
        files = ["ssh/scripts/first-login.sh", "proxmox/scripts/pin-host-key.sh"]
        relay = Relay([first], Script("pin-host-key", files, {"NODE": node.name}, [identity]), 240, _NO_LOGIN)
        pin = self._steps.declare(Step("pin-host-key", relay, subject=node.name, released_as="contact"), self)
        return Machine(node, identity, address, replace(first, host_key=Output.unsecret(output_of(pin))), vm, pin)
