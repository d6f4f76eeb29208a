"""The steps that take over a cluster. Each runs once, and only on hosts that `claim` has marked as being adopted."""

from collections.abc import Awaitable, Callable, Sequence

from pulumi import Resource

from ..config import ConfigError, Problem, StackConfig
from ..machine import Machine
from ..membership import steps
from ..ssh import hooks
from ..ssh.client import Say
from ..ssh.step import Step
from ..state.last import LastState
from . import node_data, runtime
from .api import scripts
from .context import Context

_LIBRARIES = ("lib/api", "lib/node", "lib/kubelet")


def _in_turn(
    context: Context,
    name: str,
    machines: Sequence[Machine],
    work_on: Callable[[Machine, Say], Awaitable[object]],
    after: Sequence[Resource],
) -> list[Resource]:
    async def work(say: Say) -> None:
        for machine in (machine for machine in machines if machine.node.host):
            say(f"on {machine.name}")
            await work_on(machine, say)

    if not context.config.adopt:
        return []
    name = f"{context.config.name}-{name}"
    return [
        hooks.task(
            name, context.history.state.mark(name) or str(context.kubernetes.version), work, context.parent, after
        )
    ]


def refuse_new_version(config: StackConfig, state: LastState) -> None:
    adopted_at = state.adopted_at(config.name)
    if adopted_at not in (None, str(config.kubernetes.version)) and not state.mark(f"{config.name}-adopted"):
        remedy = f"Finish `pulumi up` with {adopted_at} first"
        raise ConfigError([Problem("kubernetes.version", f"can't change in the middle of an adoption. {remedy}")])


def nodes(context: Context) -> list[Resource]:
    """Every kubelet needs a certificate from the CA before any API server asks for one."""

    async def work_on(machine: Machine, say: Say) -> None:
        data = {
            **node_data.entering(context, machine),
            **runtime.system(machine.node, context.kubernetes),
            "LABELS": [f"keelyard/stack={context.config.name}", machine.label.apply("keelyard/machine={}".format)],
            "CA": context.identity.apply(lambda identity: identity.pair("ca").certificate),
        }
        files = scripts("ssh/scripts/apt", "lib/packages", "lib/system", *_LIBRARIES, "adopt-node")
        await Step("adopt-node", files, data).run(machine.login, say)

    return _in_turn(context, "adopt-nodes", context.machines, work_on, [machine.ready for machine in context.machines])


def control_planes(context: Context, *after: Resource) -> list[Resource]:
    async def work_on(machine: Machine, say: Say) -> None:
        await steps.make_way(await context.applier("adopt-control-plane", say), machine.name, drain=False)
        files = scripts("lib/system", *_LIBRARIES, "lib/static-pods", "lib/control-plane", "adopt-control-plane")
        data = {**node_data.wanted(context, machine), **runtime.system(machine.node, context.kubernetes)}
        await Step("adopt-control-plane", files, data, seconds=1800).run(machine.login, say)

    return _in_turn(context, "adopt-control-planes", context.control_planes, work_on, after)


def finish(context: Context, *after: Resource) -> list[Resource]:
    """Until this has run, a host that leaves the stack is let go, and not reset."""

    async def work_on(machine: Machine, say: Say) -> None:
        await Step("adopted", scripts("adopted"), context.basics(machine)).run(machine.login, say)

    return _in_turn(context, "adopted", context.machines, work_on, after)
