"""Settings in code may be Outputs of other resources. This waits for their values."""

from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ed25519
from pulumi import Output, Resource, log, runtime

from ..config import sites
from ..config.block import fold
from ..config.errors import Problem
from ..config.secrecy import may_be_secret
from .keys import private_text, public_text
from .private import unpack

_UNKNOWN = (
    "comes from a resource that does not exist yet, and Keelyard needs it to tell what to make. Run pulumi up once "
    "without the Cluster, or make that resource in another stack"
)
_SECRET = "is a secret Output, but the state would show it. If that is safe, pass it through Output.unsecret"


def _stand_ins() -> dict[str, Any]:
    """Returns what a preview uses in place of unknown values that decide no resource."""
    key = ed25519.Ed25519PrivateKey.generate()
    return {
        **{f"backup.s3.{name}": "unknown" for name in ("bucket", "region", "accessKey", "secretKey")},
        "backup.s3.endpoint": "https://unknown.invalid",
        "backup.password": "not known in this preview",
        "ssh.privateKey": private_text(key),
        "ssh.authorizedKeys": public_text(key),
        **{f"{kind.name}.{name}": kind.placeholders[name] for kind in sites.kinds() for name in kind.may_be_unknown},
    }


class Resolved:
    """Waits for the settings' Outputs. `settings` then has their values, and `sources` their resources."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.sources: list[Resource] = []
        self.problems: list[Problem] = []
        self.settings = {key: self._plain(value, (str(key),)) for key, value in settings.items()}

    def _plain(self, value: Any, steps: tuple[str, ...]) -> Any:
        if isinstance(value, Mapping):
            return {key: self._plain(inner, (*steps, str(key))) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(inner, steps) for inner in value]
        if not isinstance(value, Output):
            return value
        found, is_known, is_secret, sources = unpack(value)
        self.sources += sources
        path = ".".join(steps)
        if is_secret and not may_be_secret(steps):
            self.problems.append(Problem(path, _SECRET))
        if is_known:
            return self._plain(found, steps)
        stand_in = next((text for name, text in _stand_ins().items() if fold(name) == fold(path)), None)
        if stand_in is None or not runtime.is_dry_run():
            self.problems.append(Problem(path, _UNKNOWN))
        else:
            log.warn(f"{path} is not known yet, so this preview uses a made-up value.")
        return stand_in
