"""Lets the watcher's key in, and stores what it may ask. The steps stay once they have been used, to take that away."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pulumi import Input, Output

from ...addons import manifests
from ...config.kubernetes import CRI_SOCKETS
from ...engine.private import without_dependencies
from ...engine.site import Hub, Machine
from ...engine.step import Call, IfDown, Script, Step, run_scripts
from ...kubeadm.access import access_text, watcher_keys
from ...kubeadm.applied import applied_by_step
from ...kubeadm.run import Run, once_in_a_run
from ...live.access import Access
from ...live.applied import Applied
from ...live.health.machines import LOOK
from ...live.watching import RELAY, is_gateway, question_for
from ...ssh import script
from ...ssh.client import START
from ..apps.files import Bundle

_own = script.files_in("features/watcher/scripts")


def is_used(run: Run) -> bool:
    return run.edit.has_used("watcher")


def gateways(run: Run) -> list[Hub]:
    names = {login.alias for login in run.site.others}
    return [hub for hub in run.site.hubs if hub.name in names]


def _stored(scripts: Input[Mapping[str, Input[str]]]) -> dict[str, Any]:
    """Returns the data of store.sh."""
    by_name = Output.from_input(scripts).apply(lambda known: dict(sorted(known.items())))
    return {"QUESTIONS": by_name.apply(list), "SCRIPTS": by_name.apply(lambda known: list(known.values()))}


def _relays(run: Run) -> dict[str, Input[str]]:
    def relay(address: str, port: int) -> str:
        return script.assignments({"ADDRESS": address, "PORT": port}) + script.source(*_own("relay"))

    behind = (one for one in run.machines if one.login.jump and is_gateway(run.config.name, one.login.jump.alias))
    return {
        RELAY + one.name: Output.all(one.login.host, one.login.port).apply(lambda known: relay(*known))
        for one in behind
    }


def admit(run: Run, machine: Machine | Hub) -> Step:
    """Gives a machine the key, and the script that looks at it. A gateway also gets the way to each node."""
    keys, scripts = watcher_keys(run), dict[str, Input[str]]()
    if keys is not None:
        is_control_plane = isinstance(machine, Machine) and machine.node.is_control_plane
        basics = {"RUNTIME": run.kubernetes.runtime, "CRI_SOCKET": CRI_SOCKETS[run.kubernetes.runtime]}
        scripts[question_for(LOOK, {})] = script.render(LOOK, {**basics, "CONTROL_PLANE": is_control_plane})
        scripts |= _relays(run) if isinstance(machine, Hub) else {}
    data = {
        "NODE": machine.name,
        "WATCHER_KEY": "" if keys is None else keys["public"],
        "WATCH_PROGRAM": script.Program("features/watcher/scripts/watch.sh", {"START": START}),
        **_stored(scripts),
    }
    call = run_scripts(
        machine.login, Script("watcher", [*script.shared("units", "care"), *_own("store", "admit")], data)
    )
    # A gateway is only skipped if its step's inputs start with its id.
    return Step(
        "watcher", Call(call.work, without_dependencies(Output.concat(machine.id, " ", call.inputs))), IfDown.SKIP
    )


@once_in_a_run
def _about_cluster(run: Run) -> Output[dict[str, str]]:
    from . import credential, questions  # only a stack with a watcher spends the time to import all the checks

    bundle, charts = run.parts.find(Bundle) or Bundle(), run.config.apps.charts

    async def write(kept: str, addons: Sequence[Any], by_step: Mapping[str, Sequence[Applied]]) -> dict[str, str]:
        of_steps = (replace(one, step=step) for step in sorted(by_step) for one in by_step[step])
        access = replace(
            Access.read(kept, [*map(Applied, addons), *of_steps]),
            apps=[identity[1:] for identity in bundle.objects],
            rotated={key.value: int(rotation.goal) for key, rotation in run.edit.rotations.items() if rotation.goal},
            charts=[(chart.namespace, name) for name, chart in charts.items()],
        )
        return await questions.about_cluster(credential.Expected.of(access))

    addons = [one for _, objects in manifests.for_stack(run.config, run.site.front, run.endpoint) for one in objects]
    return Output.all(access_text(run), addons, applied_by_step(run)).apply(lambda known: write(*known))


def brief(run: Run, machine: Machine) -> Step:
    """Gives a control plane the questions about the cluster, and what a watcher should expect of it."""
    data = {"NODE": machine.name, **_stored(_about_cluster(run) if run.config.watcher else {})}
    store = Script("watcher-questions", _own("store", "brief"), data, [machine.id])
    return Step("watcher-questions", run_scripts(machine.login, store), IfDown.SKIP)
