"""The keys that can be replaced, and how far a replacement has come."""

from enum import IntEnum, StrEnum


class Key(StrEnum):
    """The values are in the state, in the `join` output and on the Nodes."""

    SSH = "ssh"
    CA = "ca"
    ENCRYPTION = "encryption"
    BACKUP = "backup"


class Phase(IntEnum):
    """Each must reach every machine before the next begins. Machines that are one phase apart work together."""

    TRUST = 1  # the new key is accepted, and the old one is still used
    SWITCH = 2  # the new key is used, and the old one is still accepted
    DROP = 3  # the old key is refused

    def __str__(self) -> str:
        return self.name.lower()


class Progress(int):
    """Counts the phases that a key has been through, in all its rotations. The first key is generation 0."""

    @classmethod
    def at(cls, generation: int, phase: Phase) -> "Progress":
        return cls(max(0, (generation - 1) * len(Phase) + phase))

    @property
    def phase(self) -> Phase:
        return Phase((self - 1) % len(Phase) + 1)

    @property
    def oldest(self) -> int:
        """The oldest generation that is accepted."""
        return self // len(Phase)

    @property
    def newest(self) -> int:
        """The newest generation that is accepted."""
        return (self + len(Phase) - 1) // len(Phase)

    @property
    def in_use(self) -> int:
        return self.oldest if self.phase is Phase.TRUST else self.newest


SETTINGS = {
    Key.SSH: "ssh.rotation",
    Key.CA: "kubernetes.caRotation",
    Key.ENCRYPTION: "kubernetes.encryptionRotation",
    Key.BACKUP: "backup.rotation",
}
TITLES = {
    Key.SSH: "the SSH keys",
    Key.CA: "the CAs and the service-account key",
    Key.ENCRYPTION: "the encryption key",
    Key.BACKUP: "the backups' keys",
}
