"""The token, and the few questions that a preview asks Hetzner's API."""

import os
from typing import Any

import hcloud
import pulumi
import requests

from ..config import ConfigError, Problem, tokens
from ..config.hetzner import Hetzner


class Unreachable(Exception):
    """The API gave no answer. A check that meets this only warns."""


class Account:
    def __init__(self) -> None:
        self.token = tokens.hetzner_token()
        self.endpoint = pulumi.Config("hcloud").get("endpoint")
        address = self.endpoint or os.environ.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
        self._client = hcloud.Client(self.token, address, "keelyard", timeout=5)
        self._failure = ""

    @property
    def token_for_provider(self) -> str | None:
        """One that the provider can read from the environment stays out of the state."""
        return None if self.token == os.environ.get("HCLOUD_TOKEN") else self.token

    def ask(self, path: str, **query: str | int) -> dict[str, Any]:
        try:
            if not self._failure:
                return dict(self._client.request("GET", path, params=query))
        except hcloud.APIException as error:
            if error.code == "unauthorized":
                raise ConfigError(
                    [Problem("hcloud:token", f"Hetzner does not accept it. {tokens.SET_HETZNER_TOKEN}")]
                ) from None
            self._failure = error.message
        except requests.RequestException as error:
            self._failure = type(error).__name__
        raise Unreachable(f"Hetzner's API did not answer ({self._failure})")

    def zone(self, domain: str) -> str:
        labels = domain.split(".")
        for start in reversed(range(len(labels) - 1)):
            if self.ask("/zones", name=(name := ".".join(labels[start:])))["zones"]:
                return name
        remedy = "Create it under DNS in Hetzner's console, and delegate the domain to it"
        raise ConfigError([Problem("hetzner.domain", f"this project has no DNS zone that holds {domain}. {remedy}")])

    def certificate_id(self, name: str) -> int:
        if found := self.ask("/certificates", name=name)["certificates"]:
            return int(found[0]["id"])
        remedy = "Correct the name, or remove it to have one issued"
        raise ConfigError([Problem("hetzner.certificate", f"this project has no certificate named {name}. {remedy}")])


def find_zone(account: Account, settings: Hetzner) -> str:
    assert settings.domain
    guess = settings.zone or ".".join(settings.domain.split(".")[-2:])
    try:
        return account.zone(settings.zone or settings.domain)
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run() and not settings.zone and guess != settings.domain:
            raise ConfigError([Problem("hetzner.zone", f"can't be looked up: {why}. Try again, or name it")]) from None
        pulumi.log.warn(f"{why}, so the zone is taken to be {guess}.")
        return guess


def find_certificate(account: Account, name: str) -> int:
    try:
        return int(name) if name.isdigit() else account.certificate_id(name)
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run():
            raise ConfigError(
                [Problem("hetzner.certificate", f"can't be looked up: {why}. Try again, or give its id")]
            ) from None
        pulumi.log.warn(f"{why}, so this preview shows the certificate {name} with a made-up id.")
        return -1
