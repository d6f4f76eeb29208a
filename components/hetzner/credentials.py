"""Finds and checks the token, which may come from the environment."""

import os
from collections.abc import Iterator

import pulumi

from ..config import Problem

SET_TOKEN = "Run `pulumi config set --secret hcloud:token`, or set HCLOUD_TOKEN"
SET_FAILOVER_TOKEN = (
    "Make a second token in Hetzner's console, and run `pulumi config set --secret --path hetzner.failoverToken`"
)


def configured() -> str:
    return (pulumi.Config("hcloud").get("token") or "").strip()


def token() -> str:
    return configured() or os.environ.get("HCLOUD_TOKEN", "").strip()


def is_well_formed(text: str) -> bool:
    return len(text) == 64 and text.isascii() and text.isalnum()


def problems(text: str) -> Iterator[Problem]:
    if not text:
        yield Problem("hcloud:token", f"is missing. {SET_TOKEN}")
    elif not is_well_formed(text):
        yield Problem("hcloud:token", f"has {len(text)} characters, not 64 letters and digits. {SET_TOKEN}")
