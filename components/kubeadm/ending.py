"""Ends `pulumi up` with whether the cluster is ready, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pulumi
from pulumi import Output, Resource, log, runtime

from ..config import command_line
from ..engine.lines import Resources
from ..history.describe import names
from ..live.health import findings, survey
from ..live.membership.picture import Unknown
from ..poll import now
from ..ssh.shell import Shell
from .access import current_access
from .run import Run
from .verify import Verified

_SECONDS_TO_LOOK = 10


async def _at_fault(run: Run) -> Sequence[str] | Unknown:
    """Names what `verify` has found wrong. If the run had nothing to verify, it looks at the same parts once."""
    if verified := run.parts.find(Verified):
        return verified.at_fault
    access = replace(await current_access(run), objects=())  # an object that was edited by hand may well work
    api = access.api(Shell("look", patience=0))
    await api.put_a_live_one_first(now() + survey.PREVIEW_SECONDS)
    seen = await survey.of_cluster(access, api, now() + _SECONDS_TO_LOOK)
    if isinstance(seen.picture.nodes, Unknown):
        return seen.picture.nodes
    return [finding.subject for finding in findings.of_cluster(access, seen) if finding.is_wrong]


def _sentences(run: Run, at_fault: Sequence[str] | Unknown) -> Iterator[str]:
    config, keelyard = run.config, f"keelyard -s {shlex.quote(pulumi.get_stack())}"
    if isinstance(at_fault, Unknown):
        yield f"Not seen: this run is through, but {config.name} did not say whether its nodes are Ready."
    elif faults := [*dict.fromkeys([*run.steps.found_down(), *at_fault])]:
        yield f"Not ready: this run is through, but something is wrong with {names(faults)}."
    else:
        nodes = "1 node" if len(run.nodes) == 1 else f"{len(run.nodes)} nodes"
        yield f"Ready: {config.name} has {nodes} on Kubernetes {config.kubernetes.version}."
        is_new = not run.last.settings or (run.last.settled and run.last.settled.rotation != config.admin.rotation)
        if is_new and not config.join:
            yield f"Next: (umask 077; {keelyard} kubeconfig >kubeconfig) && kubectl --kubeconfig kubeconfig get nodes"
        else:
            yield f"Next: `{keelyard} status` shows the cluster."
        return
    yield f"Next: `{keelyard} status` says what is wrong, and what to do."


def say_how_it_ended(run: Run) -> Resources | None:
    """It is no step, as it speaks in a run that changes nothing too."""
    if runtime.is_dry_run() or command_line.of_pulumi().runs_no_update():
        return None

    def declare(after: list[Resource]) -> list[Resource]:
        async def say(_: object) -> None:
            if not await run.steps.sequencer.are_through(after):
                log.info("Not finished: some steps have failed, or were left out. Run `pulumi up` again.")
                return
            if run.config.maintenance.powered_off:
                log.info(f"Stopped: {run.config.name} is powered off.")
                log.info("Next: to start it, remove maintenance.poweredOff and run `pulumi up`.")
                return
            for sentence in _sentences(run, await _at_fault(run)):
                log.info(sentence)

        _: Output[None] = Output.all(*(step.urn for step in after)).apply(say)  # the program waits for it
        return []

    return Resources(declare)
