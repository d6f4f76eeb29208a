"""Runs the benchmark's rows, and prints their figures."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tools.sandbox.errors import SandboxError

from . import adoption, autoscale, clusters, cold_start, disruption, drains, far, figures, scale, status

USUAL = (
    *clusters.ROWS,
    *scale.ROWS,
    "far",
    "drains",
    "smallest",
    "status",
    "adoption",
    "autoscale",
    "limit",
    "cold-start",
)
ROWS = (*USUAL, "largest", *disruption.SCENARIOS)
_REPEATED = ("create", "preview")  # the others run in the first round only


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default the first {len(USUAL)}")
    parser.add_argument("--rounds", type=int, default=3, help="how often create and preview are measured")
    parser.add_argument("--timelines", type=Path, metavar="FOLDER", help="draw each job's last `pulumi up` there")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}. Use any of {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.timelines and not options.timelines.is_dir():
        parser.error(f"--timelines: {options.timelines} is no folder. Make it first")
    return options


def _measure(rows: Sequence[str], rounds: int, pictures: Path | None) -> Iterator[tuple[str, Any, list[str]]]:
    """Each row's name, figures and lines of text."""
    pairs = defaultdict(list)
    for number in range(rounds):
        due = [row for row in rows if number == 0 or row in _REPEATED]
        found = clusters.one_round(number, due, pictures) if set(due) & set(clusters.ROWS) else {}
        for row, pair in (*found.items(), *scale.one_round(due), *(far.measure() if "far" in due else ())):
            pairs[row].append(pair)
    for row in pairs:
        comparison = figures.compare(row, pairs[row])
        yield row, comparison, [figures.line(comparison)]
    if "drains" in rows:
        lost = drains.measure()
        yield "drains", lost, [*drains.lines(lost)]
    for row in (row for row in status.ROWS if row in rows):
        large = status.measure(row)
        yield row, large, [*status.lines(large)]
    if "adoption" in rows:
        adopted = adoption.measure()
        yield "adoption", adopted, [*adoption.lines(adopted)]
    if "autoscale" in rows:
        grown = autoscale.measure()
        yield "autoscale", grown, [*autoscale.lines(grown)]
    if "limit" in rows:
        most = scale.at_the_limit()
        yield "limit", most, ["500 nodes in {seconds} s, with {memory} MB and {state} MB of state".format(**most)]
    if "cold-start" in rows:
        cold = cold_start.measure()
        yield "cold-start", cold, ["{seconds} s, with {cpuSeconds} s of CPU, in one run".format(**cold)]
    for row in (row for row in rows if row in disruption.SCENARIOS):
        jobs = disruption.measure(row)
        yield row, jobs, disruption.lines(jobs)


def main() -> None:
    options, results = _options(), {}
    try:
        for row, result, lines in _measure(options.rows or USUAL, options.rounds, options.timelines):
            results[row] = result
            print(*(f"{row}: {line}" for line in lines), sep="\n", file=sys.stderr if options.json else sys.stdout)
    except SandboxError as error:
        sys.exit(f"bench: {error}")
    if options.json:
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
