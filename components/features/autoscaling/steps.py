"""The steps of autoscaled pools. They stay once there has been one, as they must take it all away.

Hetzner's SDK is slow to import, so what needs it is imported where it is used.
"""

import json
from typing import TYPE_CHECKING, Any

from pulumi import Output

from ...digest import digest
from ...engine.private import value_of, without_dependencies
from ...engine.site import Machine, Request
from ...engine.step import Call, IfDown, Script, Step
from ...failure import Failure
from ...kubeadm.applied import compared
from ...kubeadm.identity import Identity
from ...kubeadm.run import Run, once_in_a_run
from ...live.applied import KUBECTL, Applied
from ...live.keys import Key, Phase
from ...live.membership.api import Json
from ...ssh import script
from ...ssh.client import Say
from . import autoscaler, plan, recipe, running
from .groups import Group, groups_of, leaving_groups
from .joiner import marks
from .replacing import Replacement, wait_for_minimum

if TYPE_CHECKING:
    from ...hetzner.project import Supplies
    from .at_hetzner import Servers


def is_used(run: Request) -> bool:
    return run.edit.has_used("autoscale")


def tell_the_site(request: Request) -> None:
    if groups_of(request.config):
        from .at_hetzner import growth

        request.parts.add(growth(request))


def control_planes(run: Run) -> list[Machine]:
    """Returns those that get the joiner, or lose it."""
    return [machine for machine in run.control_planes if machine.node.site == "hetzner" and is_used(run)]


def _supplies(run: Run) -> "Supplies":
    from ...hetzner.project import Supplies

    return run.parts[Supplies]


def _user_data(run: Run) -> Output[str]:
    """It holds only a public key."""
    from ...hetzner.first_boot import cloud_config

    return recipe.login_key(run).public.apply(cloud_config)


@once_in_a_run
def _joiners_settings(run: Run) -> Output[Json]:
    supplies = _supplies(run)
    settings: Any = {
        "endpoint": f"{run.endpoint.host}:{run.endpoint.port}",
        "network": supplies.network.id.apply(int),
        "token": Output.secret(supplies.project.account.token),
        "groups": {group.name: recipe.for_joiner(run, supplies, group) for group in groups_of(run.config)},
    }
    return Output.from_input(settings)


def install_joiner(run: Run, machine: Machine) -> Step:
    """One that is down is skipped. When it is back, the others' newer settings keep its joiner idle."""
    files = [*script.shared("apt", "units", "modules"), *recipe.own_scripts("install-joiner")]
    install = Script("joiner", files, {**run.basics(machine), "MODULES": [], "SETTINGS": ""}, [machine.id], seconds=900)
    if not groups_of(run.config):
        return Step("joiner", Call(lambda say: install.run(machine.login, say), install.fingerprint()), IfDown.SKIP)
    install = install.given(MODULES=script.modules("features/autoscaling/joiner"))
    settings, key = _joiners_settings(run), recipe.login_key(run)

    async def work(say: Say) -> None:
        own = {"node": machine.name, "key": await value_of(key.private)}  # that text differs in each run
        await install.given(SETTINGS=json.dumps(await value_of(settings) | own)).run(machine.login, say)

    inputs = install.given(SETTINGS=Output.all(settings, key.public).apply(digest)).fingerprint()
    return Step("joiner", Call(work, inputs), IfDown.SKIP)


@once_in_a_run
def _objects(run: Run) -> Output[list[Applied]]:
    if not (groups := groups_of(run.config)):
        return Output.from_input([])
    assert run.site.cloud_secret
    parts: Any = [
        _user_data(run),
        _supplies(run).ssh_key.name,
        dict(run.site.cloud_secret.data),
        {group.name: recipe.node_labels(run, group) for group in groups},
    ]

    def applied(values: list[Any]) -> list[Applied]:
        return [Applied(one, KUBECTL) for one in autoscaler.objects(run.config, groups, autoscaler.Known(*values))]

    return without_dependencies(Output.from_input(parts).apply(applied))


def _objects_digest(run: Run) -> Output[str]:
    return _objects(run).apply(lambda objects: run.inputs_with_restores([one.manifest for one in objects]))


def run_autoscaler(run: Run) -> Step:
    """It is a step, as the provider would stop the last pool's autoscaler only after that pool's servers have gone."""
    groups, objects = groups_of(run.config), _objects(run)

    async def work(say: Say) -> None:
        cluster = await run.applier("autoscaler", say)
        if groups:
            await running.start(cluster, [one.manifest for one in await value_of(objects)], groups)
        else:
            await running.remove(cluster)

    return compared(run, Step("autoscaler", Call(work, _objects_digest(run))), objects)


async def _servers(run: Run) -> "Servers":
    from .at_hetzner import Servers

    supplies = _supplies(run)
    network, ssh_key, user_data = await value_of(Output.all(supplies.network.id, supplies.ssh_key.id, _user_data(run)))
    return Servers(supplies.project, int(network), int(ssh_key), user_data)


def _has_joined_under(server: Json, identity: Identity) -> bool:
    """One without the label has yet to join, and will get what is current."""
    wanted = marks.of_authorities(identity.trusted("ca"))
    return bool(server["labels"].get(marks.AUTHORITIES, wanted) == wanted)


def need_new_keys(run: Run) -> bool:
    return plan.drops_authority(run.edit)


def members_with_joiner(run: Run) -> list[Machine]:
    return [machine for machine in control_planes(run) if machine.name in run.last.nodes]


def replace_before_old_keys_go(run: Run) -> Step | None:
    """Replaces the servers whose certificates are from the old CA, while that is still accepted."""
    rotation = run.edit.rotations[Key.CA]
    if not rotation.generation:
        return None

    async def work(say: Say) -> None:
        if not need_new_keys(run):
            return
        dropped = await value_of(run.identity)
        switched = dropped.at({Key.CA: rotation.wanted(Phase.SWITCH)})

        def is_current(_: Group, server: Json) -> bool:
            return _has_joined_under(server, switched) or _has_joined_under(server, dropped)

        cluster = await run.applier("autoscaled-keys", say)
        try:
            await Replacement(cluster, await _servers(run), groups_of(run.config), is_current).run()
        except Failure as failure:
            way_on = "To make the rest of your edit first, set kubernetes.caRotationStopAfter to switch for one run."
            raise Failure(f"{failure}\nThe old CAs still work. {way_on}") from None

    return Step("autoscaled-keys", Call(work, str(rotation.mark(Phase.DROP))))


def replace_servers(run: Run) -> Step:
    """Replaces the servers that have other settings or CAs than the file's, and waits until each pool has its `min`."""
    groups = groups_of(run.config)
    digests: Output[Any] = Output.from_input({group.name: recipe.settings_digest(run, group) for group in groups})

    async def work(say: Say) -> None:
        identity, wanted = await value_of(run.identity), await value_of(digests)

        def is_current(group: Group, server: Json) -> bool:
            has_settings = server["labels"].get(marks.SETTINGS, wanted[group.name]) == wanted[group.name]
            has_type = server["server_type"]["name"] == group.server_type
            return bool(has_settings and has_type) and _has_joined_under(server, identity)

        cluster = await run.applier(plan.REPLACE_STEP, say)
        await Replacement(cluster, await _servers(run), groups, is_current).run()
        await wait_for_minimum(cluster, groups)

    inputs = Output.all(digests, _objects_digest(run), run.edit.rotations[Key.CA].goal).apply(digest)
    error = "This run has not drained the autoscaled servers that go, so it deletes none. Run pulumi up again."
    call = Call(work, without_dependencies(inputs))
    return Step(plan.REPLACE_STEP, call, stops_deletes=error if leaving_groups(run.edit) else "")
