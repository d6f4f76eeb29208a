"""An entry of `kubernetes.registries`."""

from typing import Annotated, Self

from pydantic import BeforeValidator, SecretStr, model_validator

from .block import Block
from .keys import Certificates
from .values import document, matching

RegistryHost = Annotated[
    str, BeforeValidator(matching(r"[a-z0-9][-a-z0-9.]*(:\d+)?", "a registry's host, such as docker.io", lower=True))
]


class Registry(Block):
    username: Annotated[str, BeforeValidator(matching(r"[^:\s]+", "a user name without a colon or space"))] | None = (
        None
    )
    """The login that every node pulls with."""
    password: Annotated[SecretStr, BeforeValidator(document)] | None = None
    """Its password or token, as a secret."""
    ca_certificate: Certificates | None = None
    """The registry's CA, if it is private."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError(f"has no {'password' if self.username else 'username'}. Give both, or neither")
        if not self.username and not self.ca_certificate:
            raise ValueError("is empty. Give it a username and a password, or a caCertificate")
        return self
