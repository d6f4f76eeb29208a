"""A whole cluster: config -> site -> machines -> kubeadm -> kubeconfig -> add-ons -> apps."""

from functools import cached_property
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi import ComponentResource, CustomResource, Output, Resource, ResourceOptions, Stash

from . import order
from .addons.addons import Addons
from .addons.manifests import summary
from .config import StackConfig
from .config.errors import refuse
from .config.extends import naming_places
from .engine.hooks import end_quietly_when_interrupted
from .engine.lines import declare
from .engine.login import known_hosts, ssh_config
from .engine.private import no_stack_traces
from .engine.site import Request
from .engine.stack_file import ClusterArgs, credentials
from .features.joining import parent
from .features.joining.parent import Parent
from .features.links.sites import build_sites, with_peering
from .features.rebuild import steps as rebuild
from .features.rotation.keys import with_new_keys
from .history.record import keeps_disks
from .kubeadm.access import admin_kubeconfig, kubeconfigs
from .kubeadm.identity import Identity
from .kubeadm.run import Kubeadm, Run
from .planning import approve

# They grow with each node, and the stack that exports them keeps them too.
_LONG_OUTPUTS = ("nodes", "sshConfig", "knownHosts", "join")
# They are no secrets, but Pulumi prints every other output after the summary.
_OFF_SCREEN = ("sshConfig", "knownHosts")
# Pulumi prints the outputs in the order of their names, so `pulumi up` ends with this one however many nodes there are.
_WHAT_NEXT = "`keelyard status` shows the cluster. `keelyard preview --destroy` says what a destroy loses and leaves."


class Cluster(ComponentResource):
    """Builds and keeps the cluster that a stack file describes.

    `provider` deploys to it, and `outputs` holds the kubeconfig and the rest. `export()` makes them the stack's.

    :param name: Pulumi's name for it, unique in the program. A cluster that exists keeps its first. The machines are
        named by `config.name`.
    :param config: From `load()` for the stack's own file, or `ClusterArgs` or `parse()` for settings in code.
    :param opts: A provider for Hetzner or Proxmox in its `providers` is used in place of Keelyard's own.
    """

    @no_stack_traces()
    def __init__(self, name: str, config: StackConfig | ClusterArgs, opts: ResourceOptions | None = None) -> None:
        end_quietly_when_interrupted()
        approved = approve(name, config, opts)
        super().__init__("keelyard:index:Cluster", approved.name, None, approved.options)
        refuse(credentials(approved.edit.config, lambda package: self.get_provider(f"{package}:index:Provider")))
        with approved.announcing():
            request = approved.begin(self)
            with request.steps.ledger.collecting(), naming_places(request.config.origin.places):
                run, settled = self._declare(request, approved.adopted)
        self._guard_against_destroy(run, opts)
        self._publish(run, settled)

    def _declare(self, request: Request, adopted: Identity | None) -> tuple[Run, Resource]:
        parent = request.parts.add(Parent(request)) if request.config.join else None
        with rebuild.held_back(request):
            declare(order.BEFORE_MACHINES, request, request.steps, self)
            site = build_sites(request, parent)
        site = with_peering(request, site, parent)
        joined = parent.shared(request.config) if parent else None
        addons = summary(request.config, site.front, site.endpoint)
        run = Kubeadm(request, site, addons, joined, adopted, with_new_keys).run
        (settled,) = declare(order.WITH_MACHINES, run, run.steps, run.component).find([order.SETTLED])
        return run, settled

    @cached_property
    def provider(self) -> k8s.Provider:
        return self._addons.provider_for_programs()

    def options(self) -> ResourceOptions:
        """For your own Kubernetes resources: they wait for the nodes, and need no live API to go with the cluster."""
        return ResourceOptions(provider=self.provider, depends_on=[self._settled], deleted_with=self._lifetime)

    def export(self) -> None:
        """Makes `outputs` the stack's own. A first preview gets none, as most are not known, and the rest made up."""
        if self._is_first_run and pulumi.runtime.is_dry_run():
            return
        for key, value in self.outputs.items():
            pulumi.export(key, Output.secret(value) if key in _OFF_SCREEN else value)
        pulumi.export("whatNext", _WHAT_NEXT)

    def _guard_against_destroy(self, run: Run, opts: ResourceOptions | None) -> None:
        """Pulumi deletes dependents first. This depends on everything, so a protected destroy deletes nothing."""
        protect = run.config.protect or any(keeps_disks(run.config, node) for node in run.edit.nodes)
        options = ResourceOptions(parent=opts.parent if opts else None, protect=protect)
        if protect:
            options.depends_on = [self]
        Stash(f"{run.name}-protection", input=run.config.name, opts=options)

    def _publish(self, run: Run, settled: Resource) -> None:
        assert isinstance(settled, CustomResource)
        self._settled, self._lifetime = settled, run.lifetime
        self._is_first_run = run.last.is_first_run
        self._addons = run.parts[Addons]
        self.outputs = _outputs(run, settled)
        self.register_outputs({key: value for key, value in self.outputs.items() if key not in _LONG_OUTPUTS})


def _outputs(run: Run, settled: CustomResource) -> dict[str, Any]:
    config, site = run.config, run.site
    logins = [*(machine.login for machine in site.machines), *site.others]
    files = f"~/.ssh/keelyard/{config.name}"
    outputs: dict[str, Any] = {
        "apiEndpoint": site.endpoint.public_url,
        "nodes": {
            machine.name: {"role": machine.node.pool.role, "pool": machine.node.pool_name, "address": machine.address}
            | ({"disks": dict(machine.disks.devices)} if machine.disks.devices else {})
            for machine in site.machines
        },
        "sshConfig": ssh_config(
            logins, f"IdentityFile {files}/sshPrivateKey", f"UserKnownHostsFile {files}/knownHosts"
        ),
        "sshPrivateKey": Output.secret(run.keys.private_key),
        "knownHosts": known_hosts(logins),
        **site.outputs,
    }
    if (kubeconfig := admin_kubeconfig(run)) is not None:
        outputs["kubeconfig"] = Output.secret(kubeconfig)
    if run.people:
        outputs["kubeconfigs"] = Output.secret(kubeconfigs(run))
    if config.allow_join:
        offer = Output.from_input(parent.share(run))
        outputs[parent.OUTPUT] = Output.secret(Output.all(offer, settled.id)[0])
    return outputs
