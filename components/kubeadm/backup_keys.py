"""The keys of snapshots, of their copies and of volumes' backups. Each rotation has a new seed for them all."""

import base64
import secrets
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pulumi import Output

from ..live.keys import Key
from ..ssh.keys import derive
from .identity import Identity


@dataclass(frozen=True)
class BackupKeys:
    generation: int
    seed: str = field(repr=False)

    @property
    def suffix(self) -> str:
        """Ends the names of its repositories. restic keeps its master key under a new password, so they are new too.

        The number alone would not do: a state that was recovered from before a rotation gives it another seed.
        """
        return f"-{self.generation + 1}-{derive(self.seed, 'repositories').hex()[:8]}" if self.generation else ""

    @property
    def snapshots(self) -> str:
        return self._password("backups")

    @property
    def volumes(self) -> str:
        return self._password("backups of volumes")

    @property
    def copies(self) -> Ed25519PrivateKey:
        """The SSH key with which control planes carry and sign the copies of their snapshots."""
        return Ed25519PrivateKey.from_private_bytes(derive(self.seed, "copies of snapshots"))

    def _password(self, purpose: str) -> str:
        return base64.b64encode(derive(self.seed, purpose)).decode()


def new_seed() -> dict[str, str]:
    return {"seed": secrets.token_hex(32)}


def newest_first(identity: Identity) -> list[BackupKeys]:
    """Backups are written under the first. The others only open older ones."""
    numbers = range(identity.progress(Key.BACKUP).newest, -1, -1)
    return [BackupKeys(number, identity.generation(Key.BACKUP, number)["seed"]) for number in numbers]


def suffix_of(identity: Output[Identity]) -> Output[str]:
    return identity.apply(lambda known: newest_first(known)[0].suffix)


def for_snapshots(identity: Identity) -> dict[str, str | list[str]]:
    """Returns what the programs `backup` and `copy-snapshots` know of them."""
    keys, *earlier = newest_first(identity)
    return {
        "RESTIC_PASSWORD": keys.snapshots,
        "SUFFIX": keys.suffix,
        "EARLIER_PASSWORDS": [one.snapshots for one in earlier],
        "EARLIER_SUFFIXES": [one.suffix for one in earlier],
    }
