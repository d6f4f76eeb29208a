"""The clouds' tokens, which may come from the environment."""

import os
from collections.abc import Iterator

import pulumi

from .errors import Problem
from .proxmox import Proxmox, whole_token
from .stack import StackConfig

SET_HETZNER_TOKEN = "Run `pulumi config set --secret hcloud:token`, or set HCLOUD_TOKEN"
SET_PROXMOX_TOKEN = "Run `pulumi config set --secret --path proxmox.apiToken`, or set PROXMOX_VE_API_TOKEN"


def hetzner_token() -> str:
    return (pulumi.Config("hcloud").get("token") or os.environ.get("HCLOUD_TOKEN", "")).strip()


def proxmox_token(settings: Proxmox) -> str:
    return (
        settings.api_token.get_secret_value() if settings.api_token else whole_token(os.environ["PROXMOX_VE_API_TOKEN"])
    )


def problems(config: StackConfig) -> Iterator[Problem]:
    if config.hetzner and not (token := hetzner_token()):
        yield Problem("hcloud:token", f"is missing. {SET_HETZNER_TOKEN}")
    elif config.hetzner and (len(token) != 64 or not (token.isascii() and token.isalnum())):
        yield Problem("hcloud:token", f"has {len(token)} characters, not 64 letters and digits. {SET_HETZNER_TOKEN}")
    try:
        if config.proxmox:
            proxmox_token(config.proxmox)
    except KeyError:
        yield Problem("proxmox.apiToken", f"is missing. {SET_PROXMOX_TOKEN}")
    except ValueError as error:
        yield Problem("PROXMOX_VE_API_TOKEN", str(error))
