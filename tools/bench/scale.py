"""Many nodes on the real engine, with the steps only recorded."""

import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import psutil

from tools.sandbox import cache, commands
from tools.sandbox.errors import SandboxError
from tools.sandbox.product import config

from .clusters import Pair
from .lab import NEW, on_hetzner, write_stack

# A self-managed backend writes the whole state twice for each step. The second row shows what is left without that.
ROWS: dict[str, dict[str, str]] = {"scale": {}, "scale-unsaved": {"PULUMI_SKIP_CHECKPOINTS": "true"}}


def _watch(environment: dict[str, str], *words: str) -> tuple[float, float]:
    """Seconds, and the most megabytes that the engine, the program and the plugins held together."""
    started, peak = time.monotonic(), 0
    with psutil.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(part.memory_info().rss for part in (process, *process.children(recursive=True))))
            time.sleep(0.2)
    if process.returncode:
        raise SandboxError(f"{' '.join(words)} failed, so there are no figures.")
    return time.monotonic() - started, peak / 1e6


def _measure(settings: dict[str, Any], row: str, variables: dict[str, str]) -> dict[str, float]:
    with commands.without_nodes() as workspace:
        nodes = len(config.plan_nodes(write_stack(workspace, settings)))
        environment = {**workspace.environment(), **variables}
        runs = [_watch(environment, "pulumi", *words) for words in (["preview"], ["up", "--yes", "--skip-preview"])]
        state = workspace.state_file("dev")
        assert state
        figures = {
            row: sum(seconds for seconds, _ in runs),
            f"{row}-memory": max(memory for _, memory in runs),
            f"{row}-state": state.stat().st_size / 1e6,
        }
    cache.say(f"{nodes} nodes: {', '.join(f'{name} {value:.1f}' for name, value in figures.items())}")
    return figures


def one_round(rows: Collection[str]) -> Iterator[tuple[str, Pair]]:
    for row in (row for row in ROWS if row in rows):
        small, large = (_measure(on_hetzner(3, nodes - 3, balancerType="lb31"), row, ROWS[row]) for nodes in (9, 90))
        yield from ((name, (large[name], small[name])) for name in large)


def at_the_limit() -> dict[str, int]:
    """The most nodes that a stack takes, on Proxmox."""
    pools = {"control": {"role": "control-plane", "count": 3, "firstAddress": "10.1.0.11/16"}}
    pools |= {f"general-{n}": {"count": count, "firstAddress": f"10.1.{n}.1/16"} for n, count in ((1, 250), (2, 247))}
    settings = {
        "kubernetes": {"version": NEW, "podCidr": "10.244.0.0/15"},
        "proxmox": {"endpoint": "pve.lan", "node": "pve1", "template": 9000, "network": {"gateway": "10.1.0.1"}},
        "apiEndpoint": {"virtualIp": "10.1.0.10"},
        "pools": pools,
    }
    figures = map(round, _measure(settings, "limit", ROWS["scale-unsaved"]).values())
    return dict(zip(("seconds", "memory", "state"), figures, strict=True))
