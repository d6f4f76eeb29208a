"""Reads pins.yaml: the images, keys and versions that Keelyard names exactly."""

import datetime as dt
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict

FILE = Path(__file__).with_suffix(".yaml")


class _Pin(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Key(_Pin):
    fingerprint: str
    url: str


class Release(_Pin):
    repository: str
    tag: str
    commit: str | None = None
    patches_only: bool = False  # a newer minor doesn't make it stale

    @property
    def version(self) -> str:
        return self.tag.removeprefix("v")


class Crds(_Pin):
    project: str
    tag: str
    folder: str
    files: dict[str, str]

    @property
    def release(self) -> Release:
        return Release(repository=f"https://github.com/{self.project}", tag=self.tag)


class Pins(_Pin):
    images: dict[str, str] = {}
    crds: dict[str, Crds] = {}
    autoscalers: dict[str, str] = {}
    etcd_floors: dict[str, str] = {}
    keys: dict[str, Key] = {}
    releases: dict[str, Release] = {}
    end_of_life: dict[str, dt.date] = {}
    newest_patches: dict[str, str] = {}


def read(path: Path) -> Pins:
    return Pins.model_validate(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


PINS = read(FILE)
