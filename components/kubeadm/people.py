"""The certificates of the admin and of `users`.

Each names a user in no group, whose name is never used twice. So moving its binding is what revokes it.
"""

import datetime as dt
import secrets

from pulumi import Output, Resource

from ..engine.records import keep_secret
from ..engine.site import Request
from . import certificates
from .identity import Identity

Credential = dict[str, str]  # the user, the certificate and its key
_LIFE = dt.timedelta(days=365)
_LONGEST_COMMON_NAME = 64


def issue(identity: Identity, person: str, end: dt.datetime | None) -> Credential:
    """With no end it lasts as long as its CA."""
    suffix = f"-{secrets.token_hex(4)}"
    user = person[: _LONGEST_COMMON_NAME - len(suffix)] + suffix
    return {"user": user, **identity.client(user, life=end)._asdict()}


def reissue(identity: Identity, first: Credential, *, keeps_end: bool) -> Credential:
    """Gives the same user a certificate from the newest CA, so one binding serves both. An expired one stays."""
    end = certificates.end_of(first["certificate"]) if keeps_end else None
    if end and end <= dt.datetime.now(dt.UTC):
        return first
    return {"user": first["user"], **identity.client(first["user"], life=end)._asdict()}


def end_for(expires: dt.date | None) -> dt.datetime:
    """A certificate works through the whole of its last day."""
    if expires:
        return dt.datetime.combine(expires, dt.time(23, 59, 59), dt.UTC)
    return dt.datetime.now(dt.UTC) + _LIFE


class People:
    """Keeps the certificates in the state.

    :param authority: The generation of the newest CA.
    """

    def __init__(self, request: Request, identity: Output[Identity], authority: int, parent: Resource) -> None:
        self._request, self._identity, self._authority, self._parent = request, identity, authority, parent

    def admin(self) -> Output[Credential]:
        return self._keep(f"admin-{self._request.config.admin.rotation}", "admin", None)

    def users(self) -> dict[str, Output[Credential]]:
        people, numbers = self._request.config.users, self._request.edit.planned.users or {}
        return {
            person: self._keep(f"user-{person}-{number}", person, end_for(people[person].expires))
            for person, number in numbers.items()
        }

    def _keep(self, stash: str, person: str, end: dt.datetime | None) -> Output[Credential]:
        """`keys_and_history` knows the stashes by the ends of their names."""
        name, identity = self._request.name, self._identity
        first = keep_secret(f"{name}-{stash}", identity.apply(lambda known: issue(known, person, end)), self._parent)
        if not self._authority:
            return first.output
        again = Output.all(identity, first.output).apply(lambda known: reissue(*known, keeps_end=bool(end)))
        return keep_secret(f"{name}-ca-{self._authority}-{stash}", again, self._parent).output
