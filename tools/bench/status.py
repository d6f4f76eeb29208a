"""A large cluster of real nodes: how long it takes to make, and to look at."""

from statistics import median

from .lab import on_hetzner, sandbox, timed, up

ROWS = {"status": 10, "largest": 16}  # nodes
LINE = "{nodes} nodes in {create} s. `status` takes {median} s ({least} to {most}), and a preview {preview} s"
_TURNS = 7


def measure(row: str) -> dict[str, float]:
    """A `status` that finds something wrong gives no figure."""
    with sandbox() as workspace:
        figures = {"nodes": ROWS[row], "create": up(workspace, on_hetzner(3, ROWS[row] - 3))}
        seconds = [timed(lambda: workspace.run("keelyard", "status")) for _ in range(_TURNS)]
        previews = [timed(lambda: workspace.run("pulumi", "preview", "--expect-no-changes")) for _ in range(3)]
    figures |= {"median": median(seconds), "least": min(seconds), "most": max(seconds), "preview": median(previews)}
    return {name: round(figure, 1) for name, figure in figures.items()}
