"""Finds and checks the API token, which may come from the environment."""

import os
from collections.abc import Iterator

from ..config import Problem
from .settings import Proxmox, whole_token


def token(settings: Proxmox) -> str:
    given = settings.api_token
    return given.get_secret_value() if given else whole_token(os.environ["PROXMOX_VE_API_TOKEN"])


def problems(settings: Proxmox) -> Iterator[Problem]:
    try:
        token(settings)
    except KeyError:
        remedy = "Run `pulumi config set --secret --path proxmox.apiToken`, or set PROXMOX_VE_API_TOKEN"
        yield Problem("proxmox.apiToken", f"is missing. {remedy}")
    except ValueError as error:
        yield Problem("PROXMOX_VE_API_TOKEN", str(error))
