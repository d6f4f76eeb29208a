"""A whole cluster: config -> site -> machines -> kubeadm -> kubeconfig -> add-ons -> apps."""

import datetime as dt
from functools import partial
from typing import TYPE_CHECKING

import pulumi
from pulumi import ComponentResource, ResourceOptions

from . import edits, guards, outputs, preflight, workloads
from .addons import Addons, first_images, storage_classes
from .adoption.report import survey
from .args import ClusterArgs
from .config import StackConfig, checks, plan_nodes
from .config.errors import refuse
from .config.load import sources_of
from .config.version import end_of_life_warning
from .kubeadm import Kubeadm, adopt_steps, optional_steps
from .kubeadm.identity import Identity
from .kubeadm.looking import warn_of_what_is_broken
from .kubeadm.order import bridge_etcd_ahead
from .kubeadm.parent import Parent
from .links.describe import losses, reminders
from .links.layout import build_sites
from .site_kind import Request
from .ssh.keys import KeyRing
from .state.history import History, first_name
from .state.last import LastState
from .state.private import no_stack_traces

if TYPE_CHECKING:
    from .recovery.step import StateCopy


class Cluster(ComponentResource):
    """Builds and keeps the cluster that a stack file describes.

    `provider` deploys to it, and `outputs` holds the kubeconfig and the rest, ready to export.

    :param name: Pulumi's name for it, unique in the program. A cluster that exists keeps its first. The machines are
        named by `config.name`.
    :param config: From `load()` for the stack's own file, or `ClusterArgs` or `parse()` for settings in code.
    :param opts: A provider for Hetzner or Proxmox in its `providers` is used in place of Keelyard's own.
    """

    @no_stack_traces()
    def __init__(self, name: str, config: StackConfig | ClusterArgs, opts: ResourceOptions | None = None) -> None:
        config = config.config() if isinstance(config, ClusterArgs) else config
        refuse([*checks.problems(config), *preflight.problems()])
        state = LastState()
        name = first_name(name, config, opts, state)
        apps = workloads.read_apps(config, name, state)
        refuse(guards.conflicts(config, apps.objects.values() if apps else ()))
        copy, adopted = _state_copy(config), _adopt(config, state)
        own = ResourceOptions(depends_on=sources_of(config), transformations=[copy.note] if copy else None)
        super().__init__("keelyard:index:Cluster", name, None, ResourceOptions.merge(opts, own))
        refuse(checks.credentials(config, lambda package: self.get_provider(f"{package}:index:Provider")))
        inside, nodes = ResourceOptions(parent=self), plan_nodes(config)
        history = History(name, config, nodes, self, state)
        for sentence in (*history.news, *reminders(config, history.news), *losses(config, nodes)):
            pulumi.log.info(sentence)
        for sentence in (*history.warnings, *checks.lan.warnings(nodes)):
            pulumi.log.warn(sentence)
        if pulumi.runtime.is_dry_run() and history.access and history.initialized:
            warn_of_what_is_broken(config, history.access, state.addons(name))
        may_be_made_up = pulumi.runtime.is_dry_run() and sources_of(config)
        if copy and history.is_first_run and not may_be_made_up:
            copy.warn_of_an_earlier_cluster()
        parent = Parent(name, config, nodes, history.nodes, self) if config.join else None

        keys, rebuilds = KeyRing(name, self), history.rebuilds.declare(self)
        request = Request(
            name,
            config,
            nodes,
            keys,
            history.nodes,
            state,
            inside,
            history.behind,
            rebuilds,
            given_up=history.given_up,
            departures=sum(history.departures.values()),
        )
        site, shut_out = build_sites(request, parent, history.revisions.get("links", 0))
        history.rebuilds.note_made(self, [machine.ready for machine in site.machines])
        if warning := end_of_life_warning(config.kubernetes.version, dt.datetime.now(dt.UTC).date()):
            pulumi.log.warn(warning)
        kubeadm = Kubeadm(name, config, site, history, parent, inside, images=first_images(config), adopted=adopted)
        kubeconfig, cluster_id = kubeadm.provider_kubeconfig(), kubeadm.context.cluster_id
        crds = workloads.install_addons_crds(config, kubeadm)
        admitted = [kubeadm.admitted, *kubeadm.policy_switched, *kubeadm.window.rights]
        reclaim_policy = optional_steps.retain_volumes(kubeadm.context, storage_classes(config), kubeadm.admitted)
        addons = Addons(
            name,
            config,
            site,
            kubeconfig,
            cluster_id,
            kubeadm.lifetime,
            admitted,
            inside,
            crds=crds,
            reclaim_policy=reclaim_policy,
            unretained=history.unretained,
        )
        install_apps = partial(workloads.install_apps, name, apps, kubeadm, addons.provider, opts=inside)
        placed = [*addons.resources, *addons.label(site.machines, kubeadm.joined)]
        if apps_bring_network := config.kubernetes.cni == "none":
            placed += install_apps(placed)
        settled = kubeadm.settle(addons.digest, *placed)
        tainted = addons.taint(site.machines, kubeadm.joined, settled)
        last = bridge_etcd_ahead(kubeadm.context, kubeadm.joined, [settled, *tainted, *shut_out(settled)])
        last = kubeadm.resize(*last)
        if token := config.maintenance.reboot:
            last = kubeadm.reboot(*last)
        history.reached("settled", settled)
        verified = kubeadm.verify(addons.digest, site.front, *last)
        last = [verified, *([] if apps_bring_network else install_apps([verified]))]
        if token and site.reboot:
            last = [site.reboot(token, last)]
        adopt_steps.finish(kubeadm.context, *last)
        kubeadm.window.lock.release_after(last)
        if copy:
            copy.save(self, cluster_id, keys.private_key, state)

        self.provider = addons.provider
        self.outputs = outputs.collect(config, site, kubeadm, keys, settled)
        # Without a preview, `destroy` deletes until it meets something protected. This depends on all, so it is first.
        protect = config.protect or any(edits.keeps_disks(config, node) for node in nodes)
        guard = ResourceOptions(parent=opts.parent if opts else None, depends_on=[self] * protect, protect=protect)
        pulumi.Stash(f"{name}-protection", input=config.name, opts=guard)
        self._settled, self._lifetime = settled, kubeadm.lifetime
        # The outputs that grow with each node are left out, as the stack that exports them keeps them too.
        self.register_outputs(
            {k: v for k, v in self.outputs.items() if k not in ("nodes", "sshConfig", "knownHosts", "join")}
        )

    def options(self) -> ResourceOptions:
        """For your own Kubernetes resources: they wait for the nodes, and need no live API to go with the cluster."""
        return ResourceOptions(provider=self.provider, depends_on=[self._settled], deleted_with=self._lifetime)


def _adopt(config: StackConfig, state: LastState) -> Identity | None:
    """Before anything is saved, as the report may ask for settings that can't change afterwards."""
    adopt_steps.refuse_new_version(config, state)
    if not config.adopt or state.adopted_at(config.name):
        return None
    nodes = plan_nodes(config)
    return survey(config, nodes, is_first_run=not any(state.triggers(f"{node.name}-pin-host-key") for node in nodes))


def _state_copy(config: StackConfig) -> "StateCopy | None":
    if not config.backup.password:
        return None
    from .recovery.step import StateCopy  # its S3 client is slow to import

    return StateCopy(config)
