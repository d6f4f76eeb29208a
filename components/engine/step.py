"""What a step is. `Steps.declare` makes its resource, and components/order.py says where and when it runs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from pulumi import Input, Output, Resource

from ..ssh.client import Say
from .hooks import Work
from .login import Login
from .script import Data, Script

Decide = Callable[[Say], Awaitable[Data]]  # runs just before a script, and returns more data for it


class Target(Protocol):
    """The machine that a step is for."""

    @property
    def name(self) -> str: ...

    @property
    def id(self) -> Input[str]: ...


class IfDown(Enum):
    """What a run does about a step whose machine is down. A step that is skipped catches up in a later run."""

    SKIP_WORKER = auto()  # on any other machine it fails
    SKIP = auto()
    SKIP_ONE_OF_TWO = auto()  # for a gateway, while its twin answers
    FAIL = auto()


@dataclass(frozen=True)
class Call:
    """Runs Python: at first, and whenever `inputs` changes. The state keeps `inputs` once the work has succeeded."""

    work: Work
    inputs: Input[str]


@dataclass(frozen=True)
class Command:
    """Runs a script from a remote Command, once for each value of the script's triggers.

    :param on_edit: If so, it doesn't run at first, but after each change to its code or data.
    """

    login: Login
    script: Script
    decide: Decide | None = None
    on_edit: bool = False


@dataclass(frozen=True)
class Relay:
    """Runs a script that the state holds whole, on the first machine that answers. It needs no program.

    That suits a first login, whose output is the host key, and a script that runs `on_delete`.

    :param gone_if: A delete goes on when nothing answers. With this, it does so only if that variable is true.
    """

    logins: Sequence[Login]
    script: Script
    patience: int
    advice: str
    on_delete: bool = False
    gone_if: str = ""
    as_root: bool = True


@dataclass(frozen=True)
class Note:
    """Only saves a value, for later runs."""

    value: Any


@dataclass(frozen=True)
class Step:
    """One thing that a run does. Its resource is named `MACHINE-NAME`, or `CLUSTER-NAME` if it is for no machine.

    :param subject: Takes the place of the machine's or the cluster's name there.
    :param parent: The component that it belongs to, if that is not the usual one. It is part of the URN.
    :param released_as: The name that an earlier release gave it.
    :param is_verified: Whether `verify` looks at the node after this has run on it.
    :param stops_deletes: If given, a run that has not got through this step ends with this error, before any delete.
    """

    name: str
    action: Call | Command | Relay | Note
    if_down: IfDown = IfDown.SKIP_WORKER
    subject: str = ""
    parent: Resource | None = None
    released_as: str = ""
    is_verified: bool = False
    stops_deletes: str = ""


def run_scripts(login: Login, *scripts: Script, decide: Decide | None = None) -> Call:
    """Runs the scripts side by side: at first, and after each change to their code, data or triggers."""

    async def work(say: Say) -> None:
        more = await decide(say) if decide else {}
        runs = (script.given(**more).run(login, say) for script in scripts)
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    return Call(work, Output.concat(*(script.fingerprint() for script in scripts)))
