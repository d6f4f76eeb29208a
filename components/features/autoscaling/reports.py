"""Reads what the joiner and the autoscaler say of themselves in the cluster."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from ...live.membership.api import Api, Json
from ...live.membership.observe import listed
from ...live.membership.picture import Unknown
from .joiner import marks

AUTOSCALERS_STATUS = "cluster-autoscaler-status"


class JoinersReport(NamedTuple):
    holder: str = ""  # empty if no joiner has run
    renewed: str = ""
    error: str = ""
    failures: Mapping[str, str] = {}  # by server
    outdated: Sequence[str] = ()
    sold_out: Sequence[Sequence[str]] = ()  # each is a pool, a type and a location


async def _named(api: Api, kind: str, name: str) -> list[Json] | Unknown:
    return await listed(api, dict, kind, "-n", "kube-system", "--field-selector", f"metadata.name={name}")


async def of_joiner(api: Api) -> JoinersReport | Unknown:
    if isinstance(leases := await _named(api, "leases", marks.NAME), Unknown):
        return leases
    if not leases:
        return JoinersReport()
    spec, said = leases[0]["spec"], json.loads(leases[0]["metadata"]["annotations"][marks.REPORT])
    parts = (said.get("error", ""), said.get("failures", {}), said.get("outdated", ()), said.get("soldOut", ()))
    return JoinersReport(spec["holderIdentity"], spec["renewTime"], *parts)


async def of_autoscaler(api: Api) -> dict[str, str] | Unknown:
    """Returns each group that it runs, with the error for which it has stopped growing that one, if it has."""
    if isinstance(maps := await _named(api, "configmaps", AUTOSCALERS_STATUS), Unknown):
        return maps
    status = yaml.safe_load(maps[0]["data"]["status"]) if maps else {}
    refusals = {}
    for group in status.get("nodeGroups") or ():
        growth = group.get("scaleUp", {})
        said = growth.get("backoffInfo", {}).get("errorMessage") or "It gave no reason."
        refusals[group["name"]] = said if growth.get("status") == "Backoff" else ""
    return refusals
