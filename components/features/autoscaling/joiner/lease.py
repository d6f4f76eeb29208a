"""Lets one control plane's joiner work at a time. Its Lease also carries its report."""

import datetime as dt
import json

from . import marks
from .https import Api, Json, NotFound

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_SINCE = "keelyard/settings-since"
_SECONDS = 30


def _is_anothers(lease: Json, holder: str, since: int, now: dt.datetime) -> bool:
    """Newer settings take it at once. A control plane that leaves, or was down, has older ones."""
    spec = lease["spec"]
    renewed = dt.datetime.strptime(spec["renewTime"], "%Y-%m-%dT%H:%M:%S.%f%z")
    is_held = spec["holderIdentity"] != holder and (now - renewed).total_seconds() < _SECONDS
    return is_held and int(lease["metadata"]["annotations"][_SINCE]) >= since


def hold(cluster: Api, holder: str, since: int, report: Json) -> bool:
    """Takes or renews it. The API refuses if it has changed meanwhile.

    :param since: When this joiner got its settings.
    """
    now = dt.datetime.now(dt.timezone.utc)  # noqa: UP017
    metadata = {"name": marks.NAME, "annotations": {_SINCE: str(since), marks.REPORT: json.dumps(report)}}
    spec = {"holderIdentity": holder, "renewTime": f"{now:%FT%T.%fZ}", "leaseDurationSeconds": _SECONDS}
    try:
        lease = cluster.call("GET", f"{_LEASES}/{marks.NAME}")
    except NotFound:
        cluster.call("POST", _LEASES, {"metadata": metadata, "spec": spec})
        return True
    if _is_anothers(lease, holder, since, now):
        return False
    cluster.call("PUT", f"{_LEASES}/{marks.NAME}", {"metadata": lease["metadata"] | metadata, "spec": spec})
    return True
