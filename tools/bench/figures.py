"""Sums up a row's rounds."""

from collections.abc import Sequence
from statistics import median
from typing import Any


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": round(median(values), 1), "least": round(min(values), 1), "most": round(max(values), 1)}


def compare(row: str, pairs: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """The ratio is that of the medians."""
    ours, baseline = zip(*pairs, strict=True)
    sides = {"keelyard": _spread(ours), "baseline": _spread(baseline)}
    return {
        "ratio": round(median(ours) / median(baseline), 2),
        "unit": "MB" if row.endswith(("-state", "-memory")) else "s",
        "rounds": len(pairs),
        **sides,
    }


def line(figures: dict[str, Any]) -> str:
    ours, baseline = (
        "{median} {unit} ({least} to {most})".format(**figures[side], unit=figures["unit"])
        for side in ("keelyard", "baseline")
    )
    return f"{figures['ratio']} x, {ours} against {baseline}, in {figures['rounds']} rounds"
