"""What a preview says of autoscaled pools, and what it refuses."""

from collections.abc import Iterator

from ...config import Problem, StackConfig
from ...config.nodes import serves_ingress
from ...config.pools import Pool
from ...hetzner.settings import MOST_SERVERS
from ...history import settings
from ...history.edit import Edit
from ...live.keys import SETTINGS, Key
from .groups import LONGEST_POOL_NAME, Group, groups_of, has_new_settings, leaving_groups, saved_groups

REPLACE_STEP = "replace-autoscaled"


def _of_pool(config: StackConfig, name: str, pool: Pool) -> Iterator[Problem]:
    path = f"pools.{name}"
    if pool.role == "control-plane":
        yield Problem(f"{path}.autoscale", "is only for workers. Give the control planes a `count`")
    if config.founding_site != "hetzner":
        found = f"needs the control planes at Hetzner, and they are at {config.founding_site}"
        yield Problem(f"{path}.autoscale", f"{found}. Give the pool a `count`")
    if pool.data_disks:
        found = "would be lost or left billed whenever the autoscaler deletes a server"
        yield Problem(f"{path}.dataDisks", f"{found}. Use `addons.csi` for volumes, or give the pool a `count`")
    if pool.first_address:
        yield Problem(f"{path}.firstAddress", "has no use, as Hetzner picks an autoscaled server's address. Remove it")
    if len(name) > LONGEST_POOL_NAME:
        found = f"is over the {LONGEST_POOL_NAME} characters that an autoscaled pool's name may have"
        yield Problem(path, f"{found}. Shorten it")


def _limits(edit: Edit, groups: list[Group]) -> Iterator[Problem]:
    """Counts each pool at its `max`, and the one server more that a replacement needs."""
    config, site = edit.config, edit.config.hetzner
    assert site
    path, most = f"pools.{groups[0].pool_name}.autoscale.max", sum(group.max for group in groups) + 1
    fixed = [node for node in edit.nodes if node.site == "hetzner"]
    spare = "with one to spare for replacing a server"
    if len(fixed) + most > (room := MOST_SERVERS - site.gateways):
        found = f"the pools may have {len(fixed) + most} servers {spare}, and a network holds {room}"
        yield Problem(path, f"{found}. Lower it")
    pods = config.kubernetes.pod_cidr
    if len(edit.nodes) + most > (room := 2 ** (24 - pods.prefixlen)):
        found = f"the pools may have {len(edit.nodes) + most} nodes {spare}, and kubernetes.podCidr holds {room}"
        yield Problem(path, f"{found}. Lower it")
    serving = [group for group in groups if serves_ingress(config, group.pool)]
    always = sum(node.serves_ingress for node in fixed)
    if (targets := always + sum(group.max for group in serving)) > (room := site.balancer_limits.targets):
        found = f"{site.balancer_type} takes {room} targets, and at their `max` the pools have {targets}"
        yield Problem("hetzner.balancerType", f"{found}. Use a larger type, or set `ingress: false` on a pool")
    if serving and not always and not any(group.min for group in serving):
        found = "is 0, and no other pool serves ingress, so nothing may answer"
        yield Problem(f"pools.{serving[0].pool_name}.autoscale.min", f"{found}. Raise it, or let another pool serve")


def drops_authority(edit: Edit) -> bool:
    """Tells whether the run drops a CA that autoscaled servers may have their certificates from."""
    rotation = edit.rotations[Key.CA]
    return rotation.goal.oldest > rotation.reached.oldest and bool(saved_groups(edit))


def _upgrade_beside_rotation(edit: Edit) -> Iterator[Problem]:
    """The rotation comes first, and its new servers would be newer than the API. What has begun must be let end."""
    has_begun = edit.last.started and edit.last.started.version == edit.stage.version
    is_rotating = edit.last.planned.keys.get(Key.CA) == edit.planned.keys.get(Key.CA)
    if edit.upgrades and drops_authority(edit) and not (has_begun and is_rotating):
        found = f"can't change in the same run as {SETTINGS[Key.CA]}, as each replaces the autoscaled servers"
        yield Problem("kubernetes.version", f"{found}. Undo the newer of the two edits, and make it in the next run")


def refusals(edit: Edit) -> Iterator[Problem]:
    config = edit.config
    if not (groups := groups_of(config)):
        return
    for name, pool in config.pools.items():
        if pool.autoscale:
            yield from _of_pool(config, name, pool)
    yield from _limits(edit, groups)
    yield from _upgrade_beside_rotation(edit)
    first = groups[0]
    for name in sorted({group.pool_name for group in groups if group.image != first.image}):
        found = f"is not the {first.image} of the pool {first.pool_name}, and all autoscaled pools share one image"
        yield Problem(f"pools.{name}.image", f"{found}. Give them the same")
    if config.maintenance.powered_off:
        found = f"can't stop the servers of the autoscaled pool {first.pool_name}"
        yield Problem("maintenance.poweredOff", f"{found}. Take that pool out of the file in a run of its own first")


def _is_replaced(edit: Edit, group: Group) -> bool:
    has_new_keys = edit.rotations[Key.CA].is_due or edit.rotations[Key.SSH].is_due
    was_cut_short = f"{edit.config.name}-{REPLACE_STEP}" in edit.last.unfinished_steps
    return has_new_keys or was_cut_short or has_new_settings(edit, group)


def _may_shrink(edit: Edit, group: Group) -> bool:
    paths = {f"pools.{group.pool_name}.autoscale.max", f"pools.{group.pool_name}.locations"}
    return not paths.isdisjoint(settings.changed_paths(edit.config, edit.settings_before))


def losing_servers(edit: Edit) -> list[str]:
    """Names the groups in which this run may delete servers that get no successor."""
    saved = saved_groups(edit)
    staying = (group for group in groups_of(edit.config) if group.name in saved)
    return [*leaving_groups(edit), *(group.name for group in staying if _may_shrink(edit, group))]


def _size(pool: Pool) -> str:
    assert pool.autoscale
    return f"{pool.autoscale.min} to {pool.autoscale.max}"


def sentences(edit: Edit) -> Iterator[str]:
    saved = saved_groups(edit)
    for name in leaving_groups(edit):
        yield f"Delete: the autoscaled servers {name}-*, once drained and out of the cluster."
    for group in groups_of(edit.config):
        servers = f"the autoscaled servers {group.name}-*"
        if group.name not in saved:
            yield f"Autoscale: the pool {group.pool_name}, which then has {_size(group.pool)} servers."
            continue
        if _is_replaced(edit, group):
            yield f"Replace: {servers}, in turn. Each is drained once its successor is Ready."
        if _may_shrink(edit, group):
            yield f"Delete: {servers} that are more than {group.max}, once drained and out of the cluster."
