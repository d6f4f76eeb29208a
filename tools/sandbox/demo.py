"""Shows that a cluster works."""

from pathlib import Path

from . import cache
from .workspace import Workspace


def manifest(domain: str) -> str:
    return Path(__file__).with_suffix(".yaml").read_text().replace("DOMAIN", domain)


def show(workspace: Workspace, domain: str | None) -> int:
    if status := workspace.call("kubectl", "get", "nodes", "-o", "wide"):
        return status
    if not domain:
        return 0
    workspace.run("kubectl", "apply", "-f", "-", stdin=manifest(domain))
    cache.say(f"fetching https://hello.{domain}")
    patient = ("--retry", "90", "--retry-delay", "1", "--retry-all-errors", "--max-time", "5")
    print(workspace.run("curl", "-fsS", *patient, f"https://hello.{domain}"), end="")
    return 0
