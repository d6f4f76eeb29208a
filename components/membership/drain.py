"""Empties a node with the real `kubectl drain`."""

import asyncio
import re
from typing import Any

from ..failure import Failure
from .actions import Wait, known
from .api import Answer, Api
from .observe import listed, observe
from .picture import Wanted

_FLAGS = ("--ignore-daemonsets", "--delete-emptydir-data", "--force")
_OUT_OF_TIME = re.compile(r"global timeout reached|rate limiter Wait|when waiting for pod")
_SLICE = 30  # seconds, after which the node is looked at again


def _movable(pod: dict[str, Any]) -> tuple[str, bool] | None:
    """Its name, and whether it has been told to end."""
    metadata = pod["metadata"]
    if any(owner["kind"] in ("DaemonSet", "Node") for owner in metadata.get("ownerReferences", ())):
        return None
    return f"{metadata['namespace']}/{metadata['name']}", "deletionTimestamp" in metadata


async def _pods(api: Api, node: str) -> dict[str, bool]:
    running = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
    return dict(known(await listed(api, _movable, "pods", "--all-namespaces", "--field-selector", running)))


async def _is_down(api: Api, node: str) -> bool:
    seen = known((await observe(api)).nodes).get(node)
    return not seen or not seen.is_ready


def _refusal(answer: Answer) -> str:
    """The API's own reason. kubectl's last lines say only that it ran out of time."""
    lines = answer.stderr.splitlines()
    refusals = [line for line in lines if line.startswith("error when") and not _OUT_OF_TIME.search(line)]
    return refusals[-1][:500] if refusals else answer.reason


async def drain(api: Api, wanted: Wanted, node: str) -> None:
    """It returns only once kubectl has said that the node is empty, or the API has shown it."""

    reasons: list[str] = []

    async def evict(seconds: int, *flags: str) -> bool:
        is_down = await _is_down(api, node)
        timeout = f"--timeout={min(seconds, 3) if is_down else seconds}s"
        answer = await api.kubectl("drain", node, *_FLAGS, *flags, timeout, seconds=seconds + 15)
        reasons.append(_refusal(answer))
        # A dead node never confirms that a pod has ended.
        return answer.succeeded or (is_down and all((await _pods(api, node)).values()))

    clock = asyncio.get_running_loop().time
    deadline = clock() + wanted.drain_seconds
    while not await evict(max(1, min(_SLICE, round(deadline - clock())))):
        if clock() >= deadline:
            break
        await asyncio.sleep(1)
    else:
        return
    if (pods := await _pods(api, node)) and not wanted.is_forced(node):
        raise Failure(
            f"After {wanted.drain_seconds} s these pods are still on {node}: {', '.join([*pods][:10])}. kubectl said:\n"
            f"  | {reasons[-1]}\nMend that, or set maintenance.forceDrain to {node}, which deletes the pods in place "
            "of evicting them. No machine was deleted."
        )
    if pods and not await evict(45, "--disable-eviction") and not all((await _pods(api, node)).values()):
        raise Wait(f"Some pods on {node} could not be deleted. kubectl said:\n  | {reasons[-1]}")


async def wait_for_ingress_to_leave(api: Api, node: str) -> None:
    """The controller fails its health check first and stops serving later, so no request goes to a stopped node."""
    clock = asyncio.get_running_loop().time
    deadline, selector = clock() + 60, ("--field-selector", f"spec.nodeName={node}", "-l", "keelyard/role=ingress")
    if not await _is_down(api, node):
        while known(await listed(api, bool, "pods", "--all-namespaces", *selector)) and clock() < deadline:
            await asyncio.sleep(1)
