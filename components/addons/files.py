"""Reads the add-ons' YAML."""

from pathlib import Path
from typing import Any

import yaml

Manifest = dict[str, Any]

_FOLDER = Path(__file__).parents[2] / "manifests"


def load(name: str) -> list[Manifest]:
    return list(yaml.load_all((_FOLDER / f"{name}.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def only(kind: str, manifests: list[Manifest]) -> Manifest:
    (found,) = (manifest for manifest in manifests if manifest["kind"] == kind)
    return found
