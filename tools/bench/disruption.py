"""What clients notice of each day-two job. The scenarios are the cluster tests, which run their probes anyway."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SCENARIOS = {
    "failover": ["tests/clusters/test_joined_stacks.py"],
    "rolling": ["tests/clusters/test_rolling.py"],
    "staying-up": ["tests/clusters/test_staying_up.py"],
    "adopting": ["tests/clusters/test_adopting_under_load.py"],
    "rotation": ["tests/clusters/test_rotation.py", "-k", "one_edit"],
    "sites": ["tests/clusters/test_sites.py", "-k", "added or megabytes"],
}


def summarise(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    jobs: dict[str, Any] = {}
    for record in records:
        job = jobs.setdefault(record["test"].rpartition("::test_")[2].split()[0].replace("_", " "), {})
        job |= {way: {"megabits": speed} for way, speed in record.get("megabits", {}).items()}
        if "seconds" in record:
            job["time"] = {"seconds": record["seconds"]}
        for client in record.keys() & {"api", "dns", "ingress"}:
            report, total = record[client], job.setdefault(client, {"requests": 0, "failed": 0, "longestGap": 0})
            total["requests"] += report["succeeded"] + len(report["failures"])
            total["failed"] += len(report["failures"])
            total["longestGap"] = max(total["longestGap"], report["longestGap"])
    return jobs


def measure(row: str) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as figures:
        environment = {**os.environ, "KEELYARD_FIGURES": figures.name}
        if subprocess.call([sys.executable, "-m", "pytest", "-x", *SCENARIOS[row]], env=environment, stdout=sys.stderr):
            sys.exit(f"bench: the {row} scenario failed, so it has no figures.")
        return summarise([json.loads(line) for line in Path(figures.name).read_text().splitlines()])


def _line(job: str, client: str, total: dict[str, Any]) -> str:
    if "megabits" in total:
        return f"{client}: {total['megabits']} Mbit/s"
    if "seconds" in total:
        return f"{job}: {total['seconds']} s"
    return f"{job}, {client}: {total['failed']} of {total['requests']} failed, longest gap {total['longestGap']} s"


def lines(jobs: dict[str, Any]) -> list[str]:
    return [_line(job, client, total) for job, clients in jobs.items() for client, total in sorted(clients.items())]
