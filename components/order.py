"""The order of the steps, from top to bottom. A line waits for what its `after` names, and for nothing else."""

from collections.abc import Sequence
from operator import attrgetter

from .addons import steps as addons
from .engine import lines
from .engine.lines import Line, every, for_each, in_order, in_pairs, in_turn, of_machine, of_run, past, same_node
from .engine.site import Machine
from .features.adopt import steps as adopt
from .features.apps import steps as apps
from .features.autoscaling import steps as autoscaling
from .features.disks.steps import mount_disks
from .features.guards import of_machines as guards
from .features.joining.parent import leave
from .features.links import other_stacks, public, tunnels
from .features.older_state.steps import check_age_again, mark_run
from .features.power import starting, stopping
from .features.power.guards import forbid_steps
from .features.reboots import steps as reboots
from .features.reboots import window
from .features.rebuild import steps as rebuild
from .features.resize import steps as resize
from .features.resolvers.steps import restart_dns
from .features.restore import steps as restore
from .features.rotation import backups as backup_keys
from .features.rotation import holds, in_cluster, ssh
from .features.rotation import nodes as keys
from .features.state_copy import steps as state_copy
from .features.talos import guards as talos_guards
from .features.talos import signers
from .features.talos import steps as talos
from .features.users.steps import grant_users
from .features.volumes import steps as volumes
from .features.watcher import steps as watcher
from .kubeadm.access import save_access
from .kubeadm.applied import compare_after_refresh, save_applied
from .kubeadm.copies import copy_snapshots, save_holders
from .kubeadm.dns import protect_dns
from .kubeadm.ending import say_how_it_ended
from .kubeadm.init import init
from .kubeadm.join import join
from .kubeadm.labels import label_nodes
from .kubeadm.members import remove_nodes, remove_stale_members, wait_for_nodes
from .kubeadm.prepare import prepare, upkeep
from .kubeadm.preview import warn_of_machines
from .kubeadm.run import Run
from .kubeadm.stages import save_finished, save_settled, save_started
from .kubeadm.upgrade import bridge_etcd, bridge_etcd_ahead, upgrade_core_addons, upgrade_node
from .kubeadm.verify import verify_changes
from .live.keys import Phase

all_nodes: lines.Selector = attrgetter("machines")
control_planes: lines.Selector = attrgetter("control_planes")
workers: lines.Selector = attrgetter("workers")
holders: lines.Selector = attrgetter("holders")
max_unavailable: lines.Pace = attrgetter("config.maintenance.max_unavailable")
has_cluster: lines.Condition = attrgetter("last.started")
has_joined: lines.Condition = attrgetter("config.join")
has_bucket: lines.Condition = attrgetter("config.backup.s3")
upgrades: lines.Condition = attrgetter("edit.upgrades")


def first_control_plane(run: Run) -> list[Machine]:
    return run.control_planes[:1]


def members(run: Run) -> list[Machine]:
    """Returns the nodes that an earlier run may have joined."""
    return [machine for machine in run.machines if machine.name in run.last.nodes]


def has_no_cluster(run: Run) -> bool:
    return run.last.started is None


def owns_cluster(run: Run) -> bool:
    return not run.config.join


def runs_init(run: Run) -> bool:
    return run.last.is_first_run and not run.config.join


# What the sites have declared. A machine is ready after its first login: `pin-host-key`, and then `network` at Hetzner,
# `resolvers` on Proxmox or `claim` on an existing host. The endpoint is ready with its balancer, or after `addresses`.
MACHINE_READY = of_machine(lambda machine: [machine.ready])
MACHINES_EXIST = of_run(lambda run: [machine.resource for machine in run.machines])
DISKS_ATTACHED = of_machine(lambda machine: machine.disks.after)
HUB_READY = of_machine(lambda hub: hub.ready)
ENDPOINT_READY = of_run(lambda run: run.endpoint.ready)
RUN_IS_NAMED = of_run(lambda run: [run.steps.ledger.written.resource])
BALANCER_READY = of_run(lambda run: run.site.front.ready if run.site.front else ())

# Stages that several lines wait for.
HAS_SSH_KEYS = every(ssh.DROPPED)
CAN_LOG_IN = (MACHINE_READY, HAS_SSH_KEYS)
LINKED = (*CAN_LOG_IN, same_node(tunnels.link_hub), same_node(tunnels.link_node), same_node(tunnels.reach_endpoint))
ADMITTED = (*LINKED, every(public.all_admitted).only_on(public.beside_public_hosts))
REACHABLE = (*ADMITTED, same_node(public.await_tunnels), same_node(public.filter_ports))
# Only the run that founds the cluster has `upgrade-node` before `init`.
FIRST_IS_TRACKED = for_each(first_control_plane, same_node(upgrade_node)).unsaved()
FOUNDED = (every(init), every(leave))
API_ANSWERS = every(remove_stale_members)
STARTED = (every(save_started), every(adopt.adopt_control_planes))
TRUSTED, SWITCHED, DROPPED = ([*map(every, keys.REACHED[phase])] for phase in Phase)
HAS_NEW_KEYS = (*DROPPED, every(keys.TRUST).when(has_joined), every(in_cluster.forget_in_joined_stack))
SETTLED = past(addons.configure_kube_proxy)
MAY_UPGRADE = (same_node(prepare), same_node(upkeep).only_on(members))
MAY_JOIN = (same_node(upgrade_node), *STARTED, every(mark_run).when(has_cluster), every(other_stacks.announce_nodes))
# No kubelet may be newer than an API server. With prepared control planes, only a join brings the new one.
API_IS_NEW = (
    for_each(control_planes, same_node(upgrade_node)),
    every(save_started).when(has_cluster),
    past(join).when(upgrades).unsaved(),
)
PLACED = (every(addons.RECEIPT.require), every(addons.install_addons), every(label_nodes))
TALOS_MAY_JOIN = (every(signers.install), every(mark_run), same_node(talos.release))
VOLUMES_ARE_SAFE = (every(volumes.install_backups), every(volumes.move_volumes))
SHUT_OUT = (every(tunnels.shut_out_at_hub), every(tunnels.shut_out_at_node), every(public.drop_peers))
ENDED = (every(save_settled), every(save_finished), every(stopping.stop_gateways), every(state_copy.copy_state))


def _apps(when: lines.Condition, *after: lines.Edge) -> tuple[Line, ...]:
    needed = (every(apps.install_apps_crds), every(apps.make_namespaces), every(apps.save_plan))
    return (
        Line(apps.save_plan, when=when),
        Line(apps.RECEIPT.require, when=when, after=after),
        Line(apps.hand_over, when=when, after=[*after, every(apps.RECEIPT.require), *needed]),
        Line(apps.NAMESPACES.note, when=when, after=[past(apps.hand_over)]),
        Line(apps.NAMESPACES.apply, when=when, after=[past(apps.NAMESPACES.note)]),
        Line(apps.SECRETS.note, when=when, after=[past(apps.NAMESPACES.apply)]),
        Line(apps.SECRETS.apply, when=when, after=[past(apps.SECRETS.note)]),
        Line(apps.OBJECTS.note, when=when, after=[past(apps.SECRETS.apply)]),
        Line(apps.OBJECTS.apply, when=when, after=[past(apps.OBJECTS.note)]),
        Line(apps.install_charts, when=when, after=[past(apps.OBJECTS.apply)]),
        Line(apps.CUSTOM_RESOURCES.note, when=when, after=[past(apps.install_charts)]),
        Line(apps.CUSTOM_RESOURCES.apply, when=when, after=[past(apps.CUSTOM_RESOURCES.note)]),
        Line(apps.RECEIPT.close, when=when, after=[every(apps.RECEIPT.require), past(apps.CUSTOM_RESOURCES.apply)]),
        Line(apps.hold_unlisted, when=when),
        Line(apps.finish, when=when, after=[past(apps.CUSTOM_RESOURCES.apply), every(apps.hold_unlisted)]),
    )


def _phase(on_nodes: keys.Keys, then: Sequence[lines.StepFunction], *after: lines.Edge) -> tuple[Line, ...]:
    """One phase in the rotation of the CAs and the encryption key, which share their restarts."""
    return (
        Line(on_nodes, on=control_planes, pace=in_turn, after=[same_node(upkeep), *after]),
        Line(on_nodes, on=workers, pace=max_unavailable, after=[same_node(prepare), every(on_nodes), *after]),
        *(Line(step, after=[every(on_nodes)]) for step in then),
        *(Line(note, after=[every(on_nodes), *map(every, then)]) for note in keys.REACHED[on_nodes.phase]),
    )


# These are given the `Request`, as no machine is declared yet.
BEFORE_MACHINES = in_order(
    Line(forbid_steps),
    Line(talos_guards.refuse_beside_parent),
    Line(state_copy.warn_of_an_earlier_cluster),
    Line(autoscaling.tell_the_site),
    Line(rebuild.take_out, on=rebuild.named_machines),
)

WITH_MACHINES = in_order(
    # 1. Replace the SSH keys, and connect the sites.
    Line(talos.introduce),
    Line(signers.cover_new_control_planes),
    Line(starting.start_first),
    Line(check_age_again),
    Line(window.take_lease),
    Line(compare_after_refresh),
    Line(save_access),
    Line(guards.preview_lost_data),
    Line(tunnels.unlink, on=tunnels.hubs),
    # These act when they are deleted, and so from the last to the first, before the machines and their links are.
    Line(signers.remove_when_unused, on=signers.control_planes, after=[MACHINES_EXIST]),
    Line(talos.remove_entry, on=talos.nodes, after=[every(signers.remove_when_unused)]),
    Line(talos.release, on=talos.nodes, after=[same_node(talos.remove_entry)]),
    Line(leave, after=[MACHINES_EXIST, every(tunnels.unlink), every(talos.release)]),
    # The state must know the new keys before a machine does. Naming the run asks, with the old ones, who is down.
    Line(ssh.announce),
    Line(ssh.trust, on=ssh.nodes, after=[MACHINE_READY, every(save_access), every(leave), RUN_IS_NAMED]),
    Line(ssh.trust, on=ssh.gateways, after=[HUB_READY, every(save_access), RUN_IS_NAMED]),
    Line(ssh.TRUSTED, after=[every(ssh.trust)]),
    Line(ssh.switch, on=ssh.machines, after=[every(ssh.TRUSTED)]),
    Line(ssh.SWITCHED, after=[every(ssh.switch)]),
    Line(ssh.drop, on=ssh.machines, after=[every(ssh.SWITCHED)]),
    Line(ssh.DROPPED, after=[every(ssh.drop)]),
    Line(tunnels.link_hub, on=tunnels.hubs, after=[HUB_READY, HAS_SSH_KEYS, same_node(tunnels.unlink)]),
    Line(tunnels.link_node, on=tunnels.spokes, after=[*CAN_LOG_IN, every(tunnels.link_hub)]),
    Line(tunnels.reach_endpoint, on=tunnels.behind_hub, after=[*CAN_LOG_IN, every(tunnels.link_hub)]),
    Line(public.admit_peers, on=public.public_hosts, after=LINKED),
    Line(public.all_admitted, after=[every(public.admit_peers), for_each(public.beside_public_hosts, *LINKED)]),
    Line(public.await_tunnels, on=public.public_hosts, after=[every(public.all_admitted)]),
    Line(public.filter_ports, on=public.private_hosts, after=ADMITTED),
    Line(rebuild.save_rebuilt, after=[for_each(all_nodes, *REACHABLE)]),
    # 2. Install.
    # A node that is adopted must first be known for a member, or it would be set up as a new one.
    Line(adopt.adopt_nodes, after=[for_each(all_nodes, *REACHABLE)]),
    Line(mount_disks, on=all_nodes, after=[*REACHABLE, DISKS_ATTACHED]),
    Line(prepare, on=all_nodes, after=[*REACHABLE, same_node(mount_disks), every(adopt.adopt_nodes)]),
    # One control plane goes first, to make the bucket's repository.
    Line(upkeep, on=first_control_plane, when=has_bucket, after=[same_node(prepare)]),
    Line(upkeep, on=control_planes, after=[same_node(prepare), every(upkeep)]),
    Line(copy_snapshots, on=control_planes, after=[every(upkeep), for_each(holders, same_node(prepare))]),
    # It waits for no API, so that a broken cluster can shut a watcher out. Other steps write the same file of keys.
    Line(watcher.admit, on=all_nodes, when=watcher.is_used, after=[same_node(prepare), same_node(upkeep)]),
    Line(watcher.admit, on=watcher.gateways, when=watcher.is_used, after=[HUB_READY, HAS_SSH_KEYS]),
    # 3. Found the cluster.
    # It does nothing yet. It must exist before `init`, or an edit after a failed first run would miss that node.
    Line(upgrade_node, on=control_planes, pace=in_turn, when=has_no_cluster, after=[same_node(prepare)]),
    Line(init, after=[for_each(first_control_plane, same_node(prepare)), FIRST_IS_TRACKED, ENDPOINT_READY]),
    # 4. Restore. No control plane stops until each has shown that it can come back, and the snapshot lies unpacked.
    Line(
        restore.check_restore,
        on=control_planes,
        when=restore.is_asked,
        after=[*FOUNDED, every(copy_snapshots).unsaved()],
    ),
    Line(guards.check_data_before_restore, when=restore.is_asked, after=[MACHINES_EXIST]),
    Line(
        restore.fetch_snapshot,
        when=restore.is_asked,
        after=[every(restore.check_restore), every(guards.check_data_before_restore)],
    ),
    Line(restore.halt, on=control_planes, when=restore.is_asked, after=[every(restore.fetch_snapshot)]),
    Line(restore.reinstall, on=control_planes, when=restore.is_asked, after=[same_node(restore.halt)]),
    Line(restore.restore, when=restore.is_asked, after=[every(restore.reinstall)]),
    # 5. Upgrade the members, and join the others.
    # Dead members go first, or an upgrade would wait for them for ever.
    Line(
        remove_stale_members,
        after=[
            *FOUNDED,
            MACHINES_EXIST,
            FIRST_IS_TRACKED,
            for_each(control_planes, same_node(prepare)).when(owns_cluster),
            ENDPOINT_READY.when(owns_cluster),
            every(restore.restore),
        ],
    ),
    # From here on, an upgrade can't be undone.
    Line(save_started, after=[API_ANSWERS]),
    Line(adopt.adopt_control_planes, after=[every(save_started), every(upkeep)]),
    # New keys come before all that follows, which knows only those of the run's end.
    Line(keys.announce_in_joined_stack),
    *_phase(keys.TRUST, [in_cluster.after_trust], *STARTED, every(save_access)),
    *_phase(keys.SWITCH, [in_cluster.after_switch], *TRUSTED),
    # The joiners get the file's token and settings early, as those may be what lets a server join again.
    Line(
        autoscaling.install_joiner, on=autoscaling.members_with_joiner, when=autoscaling.need_new_keys, after=SWITCHED
    ),
    Line(
        autoscaling.replace_before_old_keys_go,
        when=autoscaling.is_used,
        after=[*SWITCHED, every(autoscaling.install_joiner).unsaved()],
    ),
    Line(in_cluster.before_drop, after=[*SWITCHED, every(autoscaling.replace_before_old_keys_go)]),
    *_phase(keys.DROP, [in_cluster.after_drop, in_cluster.rewrite_secrets], *SWITCHED, every(in_cluster.before_drop)),
    Line(in_cluster.forget_in_joined_stack, after=[every(keys.TRUST)]),
    Line(
        bridge_etcd,
        on=control_planes,
        pace=in_turn,
        after=[same_node(prepare), *(edge.when(has_cluster) for edge in STARTED), *HAS_NEW_KEYS],
    ),
    Line(upgrade_node, on=control_planes, pace=in_turn, after=[*MAY_UPGRADE, every(bridge_etcd)]),
    # These need the API, so they follow the step that may be what fixes that.
    Line(starting.power_on, after=[API_ANSWERS, every(upgrade_node)]),
    Line(mark_run, after=[*STARTED, every(upgrade_node), RUN_IS_NAMED]),
    Line(other_stacks.announce_nodes, after=[*STARTED, for_each(public.public_hosts, *REACHABLE)]),
    # The node that ran `init` is a member already, so no other waits for its turn.
    Line(join, on=first_control_plane, when=runs_init, after=[*MAY_JOIN, every(upgrade_node), ENDPOINT_READY]),
    # etcd takes one learner at a time, and kubeadm waits two minutes for that place. The rest of a join can overlap.
    Line(
        join, on=control_planes, pace=in_pairs, when=runs_init, after=[*MAY_JOIN, every(upgrade_node), ENDPOINT_READY]
    ),
    Line(join, on=control_planes, pace=in_turn, after=[*MAY_JOIN, every(upgrade_node), ENDPOINT_READY]),
    Line(upgrade_node, on=members, pace=max_unavailable, after=[*MAY_UPGRADE, *API_IS_NEW]),
    Line(upgrade_node, on=workers, after=[*MAY_UPGRADE, *API_IS_NEW]),
    Line(join, on=workers, after=MAY_JOIN),
    # 6. Add-ons.
    Line(grant_users, after=[API_ANSWERS]),
    Line(window.grant_reboots, after=[API_ANSWERS]),
    Line(window.install_window, on=all_nodes, after=[same_node(join), every(window.grant_reboots)]),
    Line(addons.switch_network_policy, after=[API_ANSWERS]),
    # An add-on's objects wait for its own CRDs, and a storage class for `retain-volumes`.
    Line(addons.install_gateway_api_crds, after=[API_ANSWERS]),
    Line(addons.install_metallb_crds, after=[API_ANSWERS]),
    Line(addons.retain_volumes, after=[API_ANSWERS]),
    Line(
        addons.connect,
        after=[
            API_ANSWERS,
            *HAS_NEW_KEYS,
            every(addons.switch_network_policy),
            every(window.grant_reboots),
            every(starting.power_on),
        ],
    ),
    Line(addons.RECEIPT.require, after=[every(addons.connect)]),
    # Before old nodes drain, so that their pods find the new ones. kube-router waits for it.
    Line(label_nodes, after=[API_ANSWERS, every(join), every(starting.power_on)]),
    Line(addons.install_addons, after=[every(addons.RECEIPT.require)]),
    Line(apps.install_apps_crds, when=apps.are_used, after=[API_ANSWERS]),
    Line(apps.make_namespaces, when=apps.are_used, after=[API_ANSWERS]),
    *_apps(apps.bring_the_network, *PLACED),  # no node is Ready without them
    # 7. Wait for the new nodes, and remove the old.
    Line(wait_for_nodes, after=[API_ANSWERS, every(join), every(upkeep), *PLACED, every(apps.finish)]),
    Line(signers.install, on=signers.control_planes, after=[every(wait_for_nodes)]),
    Line(talos.bring_up, on=talos.members, pace=max_unavailable, after=TALOS_MAY_JOIN),
    Line(talos.bring_up, on=talos.nodes, after=TALOS_MAY_JOIN),
    Line(autoscaling.install_joiner, on=autoscaling.control_planes, after=[every(wait_for_nodes)]),
    Line(autoscaling.run_autoscaler, when=autoscaling.is_used, after=[every(wait_for_nodes)]),
    Line(
        autoscaling.replace_servers,
        when=autoscaling.is_used,
        after=[every(autoscaling.install_joiner), every(autoscaling.run_autoscaler), every(mark_run)],
    ),
    Line(holds.report_to_parent, after=[every(label_nodes), *HAS_NEW_KEYS, every(talos.bring_up)]),
    Line(
        volumes.install_backups, on=control_planes, pace=in_turn, when=volumes.are_used, after=[every(wait_for_nodes)]
    ),
    Line(volumes.move_volumes, after=[every(volumes.install_backups), every(mark_run), every(talos.bring_up)]),
    Line(
        remove_nodes,
        after=[
            every(wait_for_nodes),
            every(talos.bring_up),
            every(mark_run),
            every(copy_snapshots),
            *VOLUMES_ARE_SAFE,
            every(autoscaling.replace_servers),
        ],
    ),
    Line(other_stacks.withdraw_nodes, after=[every(remove_nodes)]),
    Line(save_holders, after=[every(remove_nodes)]),
    Line(restart_dns, after=[every(remove_nodes)]),
    Line(upgrade_core_addons, after=[every(remove_nodes), every(restart_dns)]),
    Line(addons.configure_kube_proxy, after=[past(upgrade_core_addons)]),
    # A patch replaces the whole list of taints, so it waits until Kubernetes has lifted its own.
    Line(addons.taint_node, on=all_nodes, after=[same_node(join), SETTLED]),
    Line(addons.RECEIPT.close, after=[*PLACED, past(addons.taint_node)]),
    Line(tunnels.shut_out_at_hub, on=tunnels.hubs, after=[SETTLED]),
    Line(tunnels.shut_out_at_node, on=tunnels.spokes, after=[SETTLED]),
    Line(public.drop_peers, on=public.public_hosts, after=[SETTLED]),
    # 8. Restart what must be, and look at the result.
    Line(
        bridge_etcd_ahead,
        on=control_planes,
        pace=in_turn,
        after=[same_node(join), SETTLED, every(addons.taint_node), *SHUT_OUT],
    ),
    Line(resize.announce_resizes),
    Line(resize.resize_node, on=all_nodes, pace=in_turn, after=[past(bridge_etcd_ahead)]),
    Line(reboots.reboot_node, on=control_planes, pace=in_turn, after=[past(resize.resize_node)]),
    Line(reboots.reboot_node, on=workers, pace=max_unavailable, after=[past(reboots.reboot_node)]),
    Line(protect_dns, after=[past(reboots.reboot_node)]),
    # It stands below every step on a node, so that it knows which nodes were skipped.
    Line(save_settled, after=[SETTLED]),
    Line(save_applied),  # below every step that is `compared`
    Line(verify_changes, after=[past(reboots.reboot_node), BALANCER_READY, every(window.install_window)]),
    # 9. The apps, and the last record. Restored data comes first, so that no app starts without it.
    Line(volumes.restore_volumes, when=volumes.is_restore_asked, after=[every(verify_changes)]),
    Line(
        volumes.name_unrestored_volumes,
        when=restore.is_asked,
        after=[every(verify_changes), every(volumes.restore_volumes)],
    ),
    *_apps(apps.are_used, every(verify_changes), every(volumes.restore_volumes)),
    Line(
        volumes.restore_objects,
        when=volumes.is_restore_asked,
        after=[every(volumes.restore_volumes), every(apps.finish)],
    ),
    # Late, so that a watcher expects nothing that a run has yet to make.
    Line(
        watcher.brief,
        on=control_planes,
        when=watcher.is_used,
        after=[every(verify_changes), every(apps.finish), every(watcher.admit)],
    ),
    Line(
        backup_keys.take_first_snapshot,
        on=control_planes,
        when=backup_keys.have_new_keys,
        after=[every(verify_changes), every(apps.finish), every(volumes.restore_objects)],
    ),
    Line(backup_keys.REACHED, after=[every(backup_keys.take_first_snapshot)]),
    Line(
        backup_keys.let_older_backups_expire,
        on=control_planes,
        when=backup_keys.have_new_keys,
        after=[every(backup_keys.REACHED)],
    ),
    Line(
        reboots.reboot_gateways,
        after=[
            every(verify_changes),
            every(protect_dns),
            every(apps.finish),
            every(volumes.name_unrestored_volumes),
            every(volumes.restore_objects),
            every(watcher.brief),
            every(backup_keys.REACHED),
            every(backup_keys.let_older_backups_expire),
        ],
    ),
    Line(adopt.finish_adoption, after=[past(reboots.reboot_gateways)]),
    Line(
        save_finished,
        after=[past(reboots.reboot_gateways), every(adopt.finish_adoption), every(protect_dns), every(watcher.admit)],
    ),
    Line(warn_of_machines, after=[every(save_finished)]),
    # 10. Power off.
    Line(
        stopping.check_machines,
        when=stopping.is_asked,
        after=[every(save_finished), every(grant_users), every(other_stacks.withdraw_nodes)],
    ),
    Line(stopping.take_snapshot, when=stopping.is_asked, after=[every(stopping.check_machines)]),
    Line(stopping.end_pods, when=stopping.is_asked, after=[past(stopping.take_snapshot)]),
    Line(window.release_lease, after=[past(reboots.reboot_gateways), every(stopping.end_pods)]),
    Line(stopping.stop_node, on=workers, when=stopping.is_asked, after=[every(stopping.end_pods)]),
    Line(stopping.stop_node, on=control_planes, when=stopping.is_asked, after=[past(stopping.stop_node)]),
    Line(stopping.stop_gateways, when=stopping.is_asked, after=[every(stopping.stop_node)]),
    Line(state_copy.copy_state, after=[of_run(state_copy.all_resources)]),
    Line(holds.fail_if_held, after=ENDED),
    Line(say_how_it_ended, after=[*ENDED, every(holds.fail_if_held)]),
)
