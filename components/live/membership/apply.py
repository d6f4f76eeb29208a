"""Carries plans out."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar, assert_never

from ...failure import Failure
from ...poll import Poll
from .actions import Action, Wait
from .api import Answer, Api, etcdctl, in_bursts
from .drain import EditedApps, drain, wait_for_ingress_to_leave
from .observe import Part, observe
from .picture import Picture, Wanted
from .watchers import wait_for_watchers

Plan = Callable[[Picture, Wanted, set[Action]], Sequence[Action] | None]
_T = TypeVar("_T")


def _require(answer: Answer, doing: str) -> None:
    if not answer.succeeded:
        raise Wait(f"It failed while {doing}: {answer.reason}\nRun pulumi up again to carry on.")


def _cordon_patch(value: bool | None) -> str:
    """Returns a patch that cordons, or with None uncordons. Its annotation tells our cordons from an admin's."""
    notes = {"keelyard/cordoned": "true" if value else None}
    return json.dumps({"metadata": {"annotations": notes}, "spec": {"unschedulable": value}})


@dataclass(frozen=True)
class Applier:
    api: Api
    wanted: Wanted
    say: Callable[[str], None]
    apps: EditedApps | None = None

    async def converge(self, plan: Plan, *parts: Part, patience: float = 90, advice: str = "") -> Picture:
        """Observes, plans and applies until there is nothing to do, and returns the last picture.

        An action that fails is never simply repeated: the plan is made again, on a new picture.
        """
        done: set[Action] = set()
        pause = 0.2
        tries = Poll(patience)
        async for _ in tries:
            picture = await observe(self.api, *parts)
            before = len(done)
            try:
                if not (actions := plan(picture, self.wanted, done)):
                    return picture
                for action in actions:
                    await self.apply(action)
                    done.add(action)
                if len(done) == before:
                    raise Wait(f"`{actions[-1].verb} {actions[-1].node}` had no effect. Run pulumi up again.")
                tries.pause = 0
            except Wait as wait:
                last_wait = wait
                tries.pause = pause = min(pause + 0.1, 0.7 if wait.names else 2)
            if len(done) > before:
                tries.restart()
        lines = [str(last_wait), *await self._sick_pods(last_wait.names), advice]
        raise Failure("\n".join(filter(None, lines)))

    async def ask(self, question: Callable[[Picture], _T], *parts: Part, patience: float = 90, advice: str = "") -> _T:
        """Returns the answer from the first picture that is enough for one."""

        def plan(picture: Picture, *_: object) -> None:
            question(picture)

        return question(await self.converge(plan, *parts, patience=patience, advice=advice))

    async def do(self, *actions: Action) -> None:
        """Applies actions that are safe on any cluster, and may be repeated. It looks only if one of them fails."""
        left = list(actions)
        with suppress(Wait):
            while left:
                await self.apply(left[0])
                del left[0]
        if left:
            await self.converge(lambda _, __, done: [action for action in left if action not in done])

    async def _sick_pods(self, names: Sequence[str]) -> list[str]:
        if not names:
            return []
        lines = (await self.api.kubectl("get", "pods", "--all-namespaces", "-o", "wide")).stdout.splitlines()
        sick = (line for line in lines if any(name in line for name in names) and not re.search(r" (\d+)/\1 ", line))
        return ["  | " + " ".join(line.split()[:4]) for line in sick][:8]

    async def _kubectl(self, doing: str, *words: str) -> None:
        self.say(doing)
        _require(await self.api.kubectl(*words), doing)

    async def apply(self, action: Action) -> None:
        api, node, details = self.api, action.node, action.details
        label = ("label", "node", node, "--overwrite")
        match action.verb:
            case "apply":
                manager = [f"--field-manager={action.manager}"] if action.manager else []
                words = ("apply", "--server-side", "--force-conflicts", "--validate=false", *manager, "-f", "-")
                answer = await api.kubectl(*words, stdin="\n".join(details), seconds=90)
                _require(answer, "applying Keelyard's own objects")
            case "delete":
                _require(await api.kubectl("delete", *details, seconds=90), f"deleting {details[0]}")
            case "patch":
                *target, patch = details
                _require(await api.kubectl("patch", *target, "--type=merge", "-p", patch), f"changing {target[1]}")
            case "cordon":
                await self._kubectl(f"cordoning {node}", "patch", "node", node, "-p", _cordon_patch(True))
            case "uncordon":
                await self._kubectl(f"uncordoning {node}", "patch", "node", node, "-p", _cordon_patch(None))
            case "drain":
                await wait_for_watchers(api, node, self.say)
                self.say(f"draining {node}")
                await drain(api, self.wanted, node, self.apps)
            case "pause ingress":
                await self._kubectl(f"moving ingress traffic away from {node}", *label, "keelyard/ingress=paused")
                await wait_for_ingress_to_leave(api, node)
            case "resume ingress":
                await self._kubectl(f"letting ingress back to {node}", *label, "keelyard/ingress=true")
            case "drop role":
                await self._kubectl(f"labelling {node}", *label, "node-role.kubernetes.io/control-plane-")
            case "untaint":
                await self._kubectl(f"removing {details[0]} from {node}", "taint", "node", node, f"{details[0]}-")
            case "annotate" | "label":
                for some in in_bursts(node.split()):
                    await self._kubectl(
                        f"marking {' '.join(some)}", action.verb, "node", *some, "--overwrite", *details
                    )
            case "delete node":
                await self._kubectl(f"deleting the Node {node}", "delete", "node", node, "--ignore-not-found")
            case "stop api server":
                await api.stop_api_server(node, *details)
            case "move leader":  # if this fails, etcd holds an election
                through, address, successor = details
                await etcdctl(api, through, f"--endpoints=https://{address}:2379", "move-leader", successor)
            case "remove member":  # etcd refuses for some seconds after another member has come
                through, member = details
                self.say(doing := f"taking {node} out of etcd")
                _require(await etcdctl(api, through, "member", "remove", member), doing)
            case "upgrade core addons":
                await api.upgrade_core_addons()
            case "retain volume":
                patch = json.dumps({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
                await self._kubectl(f"marking the volume {details[0]} to be kept", "patch", "pv", *details, "-p", patch)
            case "label namespace":
                await self._kubectl(f"labelling {details[0]}", "label", "namespace", "--overwrite", *details)
            case _:
                assert_never(action.verb)
