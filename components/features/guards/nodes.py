"""Guards the data and the pods on nodes that a run deletes, drains or taints."""

from collections.abc import Collection, Iterator, Sequence

from ...config import Node, StackConfig
from ...config.pools import CONTROL_PLANE_TAINT
from ...history import consent
from ...history.edit import Edit
from ...history.record import Stage
from ...live.membership import drain, volumes
from ...live.membership.actions import known
from ...live.membership.api import Api
from ...live.membership.observe import observe
from ...live.membership.picture import LiveNode
from .guard import Guard

_SCHEDULE = "kubernetes.scheduleOnControlPlanes"


def local_volumes(going: Collection[str], allowed: consent.Consent) -> Iterator[Guard]:
    """`going` names the nodes whose machines are deleted, reset or made anew."""

    async def refusals(api: Api) -> list[str]:
        picture, found = await observe(api, "volumes"), []
        for name in sorted(going):
            if refusal := volumes.why_it_must_stay(picture, name, allowed.ids, allowed.machines.get(name, "")):
                titles = (volume.title for volume in volumes.held_by(picture, name))
                if not allowed.bound.keys().isdisjoint([name, *titles]):
                    refusal += (
                        ". A name that has been there since an earlier run stands for what had that name then. To "
                        "renew it, first run `pulumi up` without it and without this edit"
                    )
                found.append(refusal)
        return found

    if going:
        yield Guard("pools", "whether the nodes that go hold local volumes", refusals)


def lone_pods(edit: Edit, going: Collection[str]) -> Iterator[Guard]:
    """Finds pods that have no controller before the first node is touched, and not when the run comes to theirs."""
    config, settled = edit.config, edit.last.settled
    forced, version, upgrades = config.maintenance.force_drain, edit.stage.version, edit.upgrades
    reboots = settled is not None and config.maintenance.reboot not in (None, settled.reboot)

    def is_drained(node: LiveNode) -> bool:
        if node.stack != config.name or (isinstance(forced, tuple) and node.name in forced):
            return False
        return node.name in going or (node.is_ready and (reboots or (upgrades and node.version != version)))

    async def refusals(api: Api) -> list[str]:
        nodes = known((await observe(api)).nodes).values()
        if len(nodes) == 1 and not going:  # the only node is never drained
            return []
        pods = await drain.movable_pods(api)
        return [refusal for node in nodes if is_drained(node) and (refusal := drain.why_not_to_drain(node.name, pods))]

    if forced is not True and (going or upgrades or reboots):
        yield Guard("maintenance.forceDrain", "whether a drain would delete pods for good", refusals)


def control_plane_taint(config: StackConfig, nodes: Sequence[Node], before: Stage) -> Iterator[Guard]:
    """A pod whose volume is on a control plane can run nowhere else, so the taint would leave it Pending."""
    had_workers = any(node.role == "worker" for node in before.nodes.values())
    were_tainted = (had_workers or config.join) and not before.schedules_on_control_planes
    tainted = [node.name for node in nodes if CONTROL_PLANE_TAINT in node.taints and node.name in before.nodes]
    choice = "Add `scheduleOnControlPlanes: true` under `keelyard:kubernetes:` to let pods stay, or `false` to taint"

    async def refusals(api: Api) -> list[str]:
        picture, found = await observe(api, "volumes"), []
        for name in tainted:
            if claimed := [volume for volume in volumes.held_by(picture, name) if volume.phase == "Bound"]:
                found.append(
                    f"{name} holds the local volumes {volumes.titles(claimed)}. This run would taint it, as the "
                    f"cluster has workers, and their pods could not start again. {choice} it all the same"
                )
        return found

    if tainted and not were_tainted and config.kubernetes.schedule_on_control_planes is None:
        question = "whether pods need the control planes that this run taints"
        yield Guard(_SCHEDULE, question, refusals, f"{choice} them")
