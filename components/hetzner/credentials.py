"""The token, which may come from the environment."""

import os
from collections.abc import Iterator

import pulumi

from ..config import Problem

SET_TOKEN = "Run `pulumi config set --secret hcloud:token`, or set HCLOUD_TOKEN"


def configured() -> str:
    return (pulumi.Config("hcloud").get("token") or "").strip()


def token() -> str:
    return configured() or os.environ.get("HCLOUD_TOKEN", "").strip()


def problems(text: str) -> Iterator[Problem]:
    if not text:
        yield Problem("hcloud:token", f"is missing. {SET_TOKEN}")
    elif len(text) != 64 or not (text.isascii() and text.isalnum()):
        yield Problem("hcloud:token", f"has {len(text)} characters, not 64 letters and digits. {SET_TOKEN}")
