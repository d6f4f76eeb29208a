"""Runs the benchmark's rows, and prints their figures."""

import argparse
import json

from . import disruption


def main() -> None:
    rows = list(disruption.SCENARIOS)
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; by default all")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}. Use any of {', '.join(rows)}")
    figures = {row: disruption.measure(row) for row in options.rows or rows}
    text = "\n".join(f"{row}: {line}" for row, jobs in figures.items() for line in disruption.lines(jobs))
    print(json.dumps(figures, indent=1) if options.json else text)


if __name__ == "__main__":
    main()
