"""Notes which objects Keelyard made, and how those were that it took over.

The notes are in the cluster. So they are written before the change that they describe, and a snapshot has both.
"""

import gzip
import json
from base64 import b64decode, b64encode
from dataclasses import dataclass

from ...addons.files import Manifest
from ...digest import digest
from ...live.membership.api import Api
from . import fields, live
from .files import Identity

_NOTES = Identity("", "ConfigMap", "kube-system", "keelyard-apps")


def _manifest(identity: Identity, data: dict[str, str]) -> Manifest:
    metadata = {"name": identity.name, "namespace": identity.namespace}
    return {"apiVersion": "v1", "kind": identity.kind, "metadata": metadata, "data": data}


def place_of_original(found: Manifest) -> Identity:
    """Returns the Secret that holds it, as the original may be one too. A uid keeps it from a later namesake."""
    return Identity("", "Secret", "kube-system", f"keelyard-original-{digest(found['metadata']['uid'])}")


@dataclass
class Ledger:
    api: Api
    made: set[Identity]
    taken_over: set[Identity]

    @classmethod
    async def read(cls, api: Api) -> "Ledger":
        data = (await live.look(api, [_NOTES])).get(_NOTES, {}).get("data", {})
        made, taken_over = ({Identity(*one) for one in json.loads(data.get(key, "[]"))} for key in ("made", "taken"))
        return cls(api, made, taken_over)

    async def save(self) -> None:
        data = {"made": json.dumps(sorted(self.made)), "taken": json.dumps(sorted(self.taken_over))}
        await live.apply(self.api, _manifest(_NOTES, data))

    def knows(self, identity: Identity) -> bool:
        return identity in self.made or identity in self.taken_over

    def has_made(self, found: Manifest) -> bool:
        if live.among(found, self.taken_over) or not fields.is_applied(found):
            return False
        return live.among(found, self.made) or fields.looks_made(found)

    def note(self, identity: Identity, *, made: bool) -> None:
        self.forget(identity)
        (self.made if made else self.taken_over).add(identity)

    def forget(self, identity: Identity) -> None:
        self.made.discard(identity)
        self.taken_over.discard(identity)

    async def keep_original(self, found: Manifest) -> None:
        packed = b64encode(gzip.compress(json.dumps(fields.content(found)).encode())).decode()
        await live.apply(self.api, _manifest(place_of_original(found), {"object": packed}))

    async def original(self, found: Manifest) -> Manifest | None:
        for secret in (await live.look(self.api, [place_of_original(found)])).values():
            return dict(json.loads(gzip.decompress(b64decode(secret["data"]["object"]))))
        return None
