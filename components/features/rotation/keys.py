"""Makes the cluster's new keys, and keeps them in the state beside the first ones."""

import base64
import secrets
from functools import partial
from typing import Any

from pulumi import Output

from ...engine.records import keep_generations
from ...engine.site import Request
from ...kubeadm import backup_keys, certificates
from ...kubeadm.certificates import Pair
from ...kubeadm.identity import AUTHORITIES, OPERATORS, Identity, client_of
from ...live.keys import Key


def new_authorities(before: dict[str, Any], generation: int) -> dict[str, Any]:
    """Each CA gets a name of its own, so that a certificate shows which one has issued it."""
    pairs = {name: certificates.authority(f"{subject}-{generation + 1}") for name, subject in AUTHORITIES.items()}
    keys: dict[str, Any] = {name: pair._asdict() for name, pair in pairs.items()}
    keys["serviceAccounts"] = certificates.signing_key()._asdict()
    keys["crossSigned"] = certificates.cross_signed(pairs["ca"], Pair(**before["ca"]))
    keys["operator"] = client_of(keys, "keelyard", OPERATORS)._asdict()
    return keys


def new_encryption_key(generation: int) -> dict[str, str]:
    """Its name ends in random digits, as an adopted cluster's keys may have any name."""
    name = f"keelyard-{generation + 1}-{secrets.token_hex(2)}"
    return {"name": name, "secret": base64.b64encode(secrets.token_bytes(32)).decode()}


def with_new_keys(request: Request, first: Output[Identity]) -> Output[Identity]:
    """Returns the identity as this run leaves it."""
    rotations = request.edit.rotations

    def authorities(earlier: list[Output[Any]]) -> Output[dict[str, Any]]:
        before = earlier[-1] if earlier else first.apply(lambda identity: identity.kept)
        return before.apply(partial(new_authorities, generation=len(earlier) + 1))

    makers = {
        Key.CA: authorities,
        Key.ENCRYPTION: lambda earlier: new_encryption_key(len(earlier) + 1),
        Key.BACKUP: lambda earlier: backup_keys.new_seed(),
    }
    new = {
        key.value: keep_generations(request.name, request.edit, key, request.parent, make)
        for key, make in makers.items()
        if rotations[key].generation
    }
    if not new:
        return first
    goals = {Key(key): rotations[Key(key)].goal for key in new}
    return Output.all(first, new).apply(lambda known: Identity(known[0].kept | {"newKeys": known[1]}).at(goals))
