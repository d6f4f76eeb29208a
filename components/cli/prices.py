"""Asks Hetzner what a volume costs, with the token that the stack uses."""

import os
from collections.abc import Mapping
from decimal import Decimal

from ..live.health.volumes import Price
from ..live.membership.picture import Unknown


def of_volumes(provider: Mapping[str, str]) -> Price | Unknown:
    """`provider` has the saved settings of the stack's provider for Hetzner."""
    import hcloud  # slow to import, and most clusters have no volume to price
    import requests

    if not (token := provider.get("token") or os.environ.get("HCLOUD_TOKEN", "").strip()):
        return Unknown("HCLOUD_TOKEN is not set.")
    address = provider.get("endpoint") or os.environ.get("HCLOUD_ENDPOINT") or "https://api.hetzner.cloud/v1"
    try:
        pricing = hcloud.Client(token, address, "keelyard", timeout=5).request("GET", "/pricing")["pricing"]
    except (hcloud.HCloudException, requests.RequestException) as error:
        return Unknown(type(error).__name__)
    return Price(Decimal(pricing["volume"]["price_per_gb_month"]["net"]), pricing["currency"])
