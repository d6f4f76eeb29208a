"""`keelyard status` and a no-change preview, on ten real nodes."""

from statistics import median

from sandbox import commands

from .lab import HOME, NEW, timed, write_stack

_TURNS = 7
_SETTINGS = {
    "kubernetes": {"version": NEW},
    "hetzner": {"location": "fsn1", "adminCidrs": ["203.0.113.7/32"]},
    "pools": {"control": {"role": "control-plane", "count": 3}, "general": {"count": 7}},
}


def measure() -> dict[str, float]:
    """A `status` that finds something wrong gives no figure."""
    commands.down(HOME)
    try:
        workspace = commands.start(HOME)
        write_stack(workspace, _SETTINGS)
        workspace.run("pulumi", "up", "--yes", "--skip-preview")
        seconds = [timed(lambda: workspace.run("keelyard", "status")) for _ in range(_TURNS)]
        previews = [timed(lambda: workspace.run("pulumi", "preview", "--expect-no-changes")) for _ in range(3)]
    finally:
        commands.down(HOME)
    figures = {"median": median(seconds), "least": min(seconds), "most": max(seconds), "preview": median(previews)}
    return {name: round(figure, 1) for name, figure in figures.items()}
