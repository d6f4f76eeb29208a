"""Says which pins are stale. Exits with 1 if one is, and otherwise with 2 if one could not be checked."""

import argparse
import datetime as dt
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import yaml
from pydantic import ValidationError

from components import pins

from . import ask, stale


def _checks(pinned: pins.Pins, today: dt.date) -> dict[str, Iterator[str]]:
    """None has run yet. etcd's floors are left out, as they are meant to be old."""
    checks = {image: stale.image(image) for image in pinned.images.values()}
    newest_minor = max(pinned.autoscalers, default="")
    for minor, image in pinned.autoscalers.items():
        checks[image] = stale.image(image, patches_only=minor != newest_minor)
    checks |= {f"{name} key {key.fingerprint}": stale.key(key, today) for name, key in pinned.keys.items()}
    checks |= {f"{name} {release.tag}": stale.release(release) for name, release in pinned.releases.items()}
    checks |= {f"{name} CRDs {crds.tag}": stale.release(crds.release) for name, crds in pinned.crds.items()}
    if kubernetes := pinned.releases.get("kubernetes"):
        minor = kubernetes.version.rpartition(".")[0]
        checks[f"kubernetes {minor}"] = stale.minor(pinned.end_of_life.get(minor), today)
        for patch in pinned.newest_patches.values():
            newest = pins.Release(repository=kubernetes.repository, tag=f"v{patch}", patches_only=True)
            checks[f"newest patch {patch}"] = stale.release(newest)
    return checks


def _verdict(check: Iterator[str]) -> tuple[str, str]:
    try:
        reasons = "; ".join(check)
    except (ask.NoAnswerError, requests.RequestException) as error:
        return "unknown", f"could not ask: {error}"
    return "stale" if reasons else "current", reasons


def _read(file: Path) -> pins.Pins:
    try:
        return pins.read(file)
    except ValidationError as error:
        reason = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'the file'}: {e['msg']}" for e in error.errors())
    except (OSError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split())
    print(f"pins: can't use {file}: {reason}. Give a file like components/pins.yaml.", file=sys.stderr)
    sys.exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(prog="pins", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=pins.FILE, help="by default components/pins.yaml")
    file = parser.parse_args().file
    checks = _checks(_read(file), dt.datetime.now(dt.UTC).date())
    with ThreadPoolExecutor(8) as pool:
        verdicts = dict(zip(checks, pool.map(_verdict, checks.values()), strict=True))
    for pin, (verdict, reasons) in verdicts.items():
        print(f"{verdict:8} {pin}  {reasons}".rstrip())
    found = [verdict for verdict, _ in verdicts.values()]
    print(f"Of the {len(found)} pins in {file}: {found.count('stale')} stale, {found.count('unknown')} unknown.")
    return 1 if "stale" in found else 2 if "unknown" in found else 0


if __name__ == "__main__":
    sys.exit(main())
