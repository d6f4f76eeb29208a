"""Rewrites the Secrets under the newest key, and gives those that hold a service account's token a new one."""

import json
from collections import Counter

from ...failure import Failure
from ...history.describe import names
from ...live.membership import lists
from ...live.membership.actions import Action, Wait, known, known_or_fail
from ...live.membership.api import ETCDCTL, ApiOverSsh
from ...live.membership.apply import Applier
from ...live.membership.observe import columns
from ...live.membership.picture import Picture
from ...ssh.script import files_in

_own = files_in("features/rotation/scripts")
_AT_ONCE = 500
_TRIES = 3
_SIGNED_FOR = "keelyard/signed-for"


def _healthy_member(picture: Picture) -> str:
    for member in known(picture.members):
        if member.is_healthy and not member.is_learner:
            return member.name
    raise Wait("No member of etcd is healthy.")


async def rewrite(cluster: Applier, key_name: str, etcd_prefix: str) -> None:
    """Returns once etcd itself shows no Secret under another key."""
    api = cluster.api
    assert isinstance(api, ApiOverSsh)
    member = await cluster.ask(_healthy_member, "members")
    answers: Counter[str] = Counter()
    for tries in range(_TRIES + 1):
        _, said = await api.run(
            *_own("old-secrets"), ETCDCTL=ETCDCTL, MEMBER=member, PREFIX=f"{etcd_prefix}/secrets/", KEY_NAME=key_name
        )
        if not (old := said.split()) or tries == _TRIES:
            break
        cluster.say(f"rewriting {len(old)} Secrets")
        urls = [f"{api.url}/api/v1/namespaces/{name.replace('/', '/secrets/')}" for name in old]
        for start in range(0, len(urls), _AT_ONCE):
            credential = lists.for_curl(str(api.data["OPERATOR"]))
            _, codes = await api.run(
                *_own("rewrite-secrets"), seconds=900, URLS=urls[start : start + _AT_ONCE], **credential
            )
            answers.update(codes.split())
    if old:
        raise Failure(
            f"These Secrets are still under an old key: {names(old)}. The API's answers to their rewriting were "
            f"{', '.join(sorted(answers))}. To see why, run "
            "`kubectl patch secret NAME -n NAMESPACE --type=merge -p {}`. Fix that, and run pulumi up again."
        )


async def renew_tokens(cluster: Applier, mark: str, since: str) -> None:
    """The controller manager fills in a token that is missing. The annotation keeps a later try from undoing that."""
    fields = [
        "metadata.namespace",
        "metadata.name",
        "metadata.creationTimestamp",
        f"metadata.annotations.{_SIGNED_FOR}",
    ]
    tokens = ("secrets", "--all-namespaces", "--field-selector", "type=kubernetes.io/service-account-token")
    patch = json.dumps({"metadata": {"annotations": {_SIGNED_FOR: mark}}, "data": {"token": None}})
    for namespace, name, created, signed_for in known_or_fail(await columns(cluster.api, fields, *tokens)):
        if created <= since and signed_for != mark:
            cluster.say(f"renewing the token in {namespace}/{name}")
            await cluster.do(Action("patch", details=("secret", name, "-n", namespace, patch)))
