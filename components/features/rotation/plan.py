"""What a preview says of new keys, which edits it refuses meanwhile, and what holds a rotation back."""

from collections.abc import Iterator, Mapping, Sequence

from cryptography import x509

from ...config import Problem
from ...history.describe import about, names
from ...history.edit import Edit
from ...history.rotations import Hold, Rotation
from ...live.keys import SETTINGS, TITLES, Key, Phase, Progress
from ...live.membership import lists
from ...live.membership.followers import followers_behind
from ...live.membership.picture import LiveNode, Unknown
from ..autoscaling.plan import losing_servers
from ..power.plan import is_starting

STOP_AFTER = "kubernetes.caRotationStopAfter"
_OF_THE_CLUSTER = (Key.CA, Key.ENCRYPTION)
_FETCH = "Fetch each kubeconfig again with `keelyard kubeconfig`."


def _cannot_sign_a_ca(edit: Edit) -> bool:
    """An adopted cluster's CA may forbid that. The new CA's certificates would then not work beside the old ones."""
    if not edit.last.access:
        return False
    authority = x509.load_pem_x509_certificate(lists.for_curl(edit.last.access.operator)["AUTHORITY"].encode())
    limits = (one.value for one in authority.extensions if isinstance(one.value, x509.BasicConstraints))
    return any(limit.path_length == 0 for limit in limits)


def refusals(edit: Edit) -> Iterator[Problem]:
    for key, rotation in edit.rotations.items():
        if rotation.generation > rotation.reached.oldest + 1:
            found = f"asks for new keys, but the last rotation of {TITLES[key]} has not finished"
            also = f", remove {STOP_AFTER}" if key is Key.CA and edit.config.kubernetes.ca_rotation_stop_after else ""
            yield Problem(SETTINGS[key], f"{found}. Undo this edit{also}, and run `pulumi up` first")
    rotation = edit.rotations[Key.CA]
    if edit.upgrades and rotation.goal.phase is not Phase.DROP and _starts_an_upgrade(edit):
        found = "can't change while the old and the new CA are both trusted, as kubeadm would keep only one"
        yield Problem("kubernetes.version", f"{found}. Put it back until {SETTINGS[Key.CA]} has finished")
    if rotation.is_due and not rotation.reached and _cannot_sign_a_ca(edit):
        found = "needs the old CA to sign the new one, and this cluster's CA has a path length of 0, which forbids that"
        yield Problem(SETTINGS[Key.CA], f"{found}. Remove it")


def _starts_an_upgrade(edit: Edit) -> bool:
    """One that has begun can't be undone, so it must be allowed to end."""
    return not edit.last.started or edit.last.started.version != edit.stage.version


def _phases(rotation: Rotation) -> list[Phase]:
    return [Progress(count).phase for count in range(rotation.reached + 1, rotation.goal + 1)]


def _of_authorities(phases: list[Phase]) -> str:
    times = {1: "once", 2: "twice", 3: "three times"}[len(phases)]
    said = f"The control planes and the kubelets restart in turn, {times}."
    if Phase.SWITCH in phases:
        said += " Pods that use the API restart under their budgets, and Secrets that hold a token get a new one."
    if Phase.DROP in phases:
        return f"{said} Old kubeconfigs and tokens stop working. {_FETCH}"
    return f"{said} The old keys work until the phase `drop`. {_FETCH}"


def _what_happens(key: Key, phases: list[Phase]) -> str:
    if key is Key.CA:
        return _of_authorities(phases)
    if key is Key.ENCRYPTION:
        restarts = "The API servers restart in turn. " if phases != [Phase.DROP] else ""
        return restarts + ("Every Secret is rewritten." if Phase.DROP in phases else "")
    if Phase.DROP not in phases:
        return "The old keys work until the phase `drop`."
    return "The old key stops working." if key is Key.SSH else "Older backups still restore."


def stopped(key: Key, rotation: Rotation) -> str:
    """Says why a rotation is held, and the way on."""
    assert rotation.hold
    where = (
        f"after the phase `{rotation.goal.phase}`"
        if rotation.goal.newest == rotation.generation
        else "before it begins"
    )
    return f"the rotation of {TITLES[key]} stops {where}, as {rotation.hold.reason}. {rotation.hold.remedy}."


def _may_restart(edit: Edit, key: Key) -> bool:
    """A run that is held takes back a phase that a failed run has brought to only some machines."""
    rotation = edit.rotations[key]
    if key is Key.ENCRYPTION and _phases(rotation) == [Phase.DROP]:
        return False
    has_failed = bool(edit.last.unfinished.number or edit.last.unfinished_steps)
    return rotation.is_due or (has_failed and rotation.is_unfinished)


def restarts(nodes: Sequence[str]) -> str:
    return about("Reconfigure", nodes, ", in turn, for the new keys.")


def sentences(edit: Edit) -> Iterator[str]:
    members = [node for node in edit.nodes if node.name in edit.last.nodes]
    on_all, on_control_planes = _may_restart(edit, Key.CA), _may_restart(edit, Key.ENCRYPTION)
    if restarted := [node.name for node in members if on_all or (on_control_planes and node.is_control_plane)]:
        yield restarts(restarted)
    for key, rotation in edit.rotations.items():
        if phases := _phases(rotation):
            listed = " and ".join(f"`{phase}`" for phase in phases)
            part = "" if len(phases) == len(Phase) else f", in the phase{'s' if len(phases) > 1 else ''} {listed}"
            yield f"Rotate: {TITLES[key]}{part}. {_what_happens(key, phases)}".rstrip()
        if rotation.hold:
            yield f"Beware: {stopped(key, rotation)} This run does all else, and then fails."
        elif rotation.stays_unfinished:
            yield f"Pause: the old CAs still work. To go on, remove {STOP_AFTER}."


def _by_the_edit(edit: Edit, key: Key) -> Iterator[Hold]:
    rotation = edit.rotations[key]
    if not edit.last.settled or (edit.config.adopt and not edit.last.is_adopted):
        yield Hold(rotation.reached, "no run has finished the cluster yet")
    elif edit.is_restoring:
        yield Hold(rotation.reached, "this run restores a snapshot")
    elif is_starting(edit):
        yield Hold(rotation.reached, "this run starts the cluster")
    # They get no new keys, and must still work while they are drained.
    if leaving := [name for name, node in edit.leaving.items() if key is Key.CA or node.role == "control-plane"]:
        yield Hold(Progress.at(rotation.generation, Phase.TRUST), f"this run takes out {names(leaving)}")
    if key is Key.CA and (groups := losing_servers(edit)):
        yield Hold(Progress.at(rotation.generation, Phase.TRUST), f"this run may delete servers of {names(groups)}")


def _by_own_nodes(edit: Edit, key: Key, nodes: Mapping[str, LiveNode]) -> Iterator[Hold]:
    own = [nodes[name] for name in edit.node_records if name in nodes and name not in edit.rebuilds.machines]
    if down := [node.name for node in own if not node.is_ready and (key is Key.CA or node.is_control_plane)]:
        remedy = "Start it or take it out of the stack file, and run `pulumi up` again"
        yield Hold(edit.rotations[key].reached, f"{names(down)} is not Ready", remedy)


def _by_other_stacks(edit: Edit, key: Key, nodes: Mapping[str, LiveNode]) -> Iterator[Hold]:
    goal = edit.rotations[key].goal
    if not (behind := followers_behind(nodes.values(), edit.config.name, key, Progress(goal - 1))):
        return
    furthest = Progress(min(node.progress(key) for node in behind) + 1)
    if strays := [node.name for node in behind if not node.stack]:
        remedy = "Take it out of the cluster, and run `pulumi up` again"
        yield Hold(furthest, f"{names(strays)} belongs to no stack, so nothing gives it new keys", remedy)
    else:
        stacks, which = names(sorted({node.stack for node in behind})), names([node.name for node in behind])
        yield Hold(furthest, f"the joined stack {stacks} is behind ({which})", "Run `pulumi up` there, and then here")


def holds(edit: Edit, nodes: Mapping[str, LiveNode] | Unknown) -> dict[Key, Hold]:
    """Returns, for each key whose rotation is due, what stops it first."""
    found: dict[Key, Hold] = {}
    for key in (Key.SSH, *_OF_THE_CLUSTER):
        if not (rotation := edit.rotations[key]).is_due:
            continue
        reasons = [*_by_the_edit(edit, key)] if key in _OF_THE_CLUSTER else []
        if not isinstance(nodes, Unknown):
            reasons += _by_own_nodes(edit, key, nodes) if key in _OF_THE_CLUSTER else ()
            reasons += _by_other_stacks(edit, key, nodes)
        elif key in _OF_THE_CLUSTER or (edit.config.allow_join and edit.last.settled):
            reasons.append(Hold(rotation.reached, f"the cluster did not list its nodes. {nodes.reason.rstrip('.')}"))
        if reasons:
            found[key] = min(reasons, key=lambda hold: hold.at)
    return found
