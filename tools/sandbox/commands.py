"""What each of the sandbox's commands does."""

import copy
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from . import access, api, cache, demo, overlay, provision
from .home import Home
from .internet import sites
from .nodes import vm
from .nodes.machine import Machine
from .product import config, parsing
from .recorder import ssh
from .stackfile import StackFile
from .tools import host
from .workspace import Workspace, write_program
from .world import lifecycle


def stack_name(workspace: Workspace, path: Path, file: StackFile) -> str:
    """`Pulumi.NAME.yaml` names its stack. Any other file is an edit of the last one, unless it joins that."""
    if named := re.fullmatch(r"Pulumi\.(.+)\.ya?ml", path.name):
        return named[1]
    with workspace.home.edit("workspace") as known:
        kind = "joined" if file.has("join") else "founded"
        return str(known.get(kind, "joined" if file.has("join") else "dev"))


def _is_another_release(project: Path) -> bool:
    theirs = project / "components/config"
    return theirs.is_dir() and theirs.resolve() != Path(str(config.__file__)).parent.resolve()


def _readable_part(settings: dict[str, Any]) -> config.StackConfig:
    """Reads the settings without the checks between fields, and leaves out each field that today's models refuse."""
    while True:
        try:
            return config.StackConfig.model_validate(settings)
        except ValidationError as error:
            before = copy.deepcopy(settings)
            for details in error.errors():
                parsing.set_aside(settings, details["loc"], missing=details["type"] == "missing")
            if settings == before:
                raise config.ConfigError(parsing.explain(details)[0] for details in error.errors()) from None


def _read(project: Path, file: StackFile, stack: str) -> config.StackConfig:
    try:
        return config.parse(file.settings(), default_name=stack)
    except config.ConfigError:
        if not _is_another_release(project):
            raise
    # That release judges the file. The sandbox only needs to know what to provide.
    return _readable_part({"name": stack, **file.settings()})


def _for_pulumi(workspace: Workspace, file: StackFile, stack: str) -> str:
    return workspace.with_salt(stack, file.encrypted_text(workspace.salt(stack)))


def _lay_over(workspace: Workspace, project: Path, file: StackFile, stack: str) -> config.StackConfig:
    if changed := overlay.apply(workspace.home, file):
        cache.say(f"setting {', '.join(changed)}")
    settings = _read(project, file, stack)
    provision.records(workspace.home, settings)
    provision.talosctl(workspace, settings)
    return settings


def configure(workspace: Workspace, project: Path, path: Path, stack: str | None = None) -> config.StackConfig:
    """Makes the file the one that `pulumi` uses, and sets up all that it needs."""
    file = StackFile(path)
    stack = stack or stack_name(workspace, path, file)
    settings = _lay_over(workspace, project, file, stack)
    if workspace.home.has_nodes:
        provision.require_supported(settings, vm.wanted(workspace.home))
        provision.world(workspace, settings)
    else:
        sites.cache_crds(settings)
    workspace.set_up(project)
    workspace.stack_file(stack).write_text(_for_pulumi(workspace, file, stack))
    with workspace.home.edit("workspace") as known:
        known.update({"stack": stack, "joined" if settings.join else "founded": stack})
    return settings


def start(home: Home) -> Workspace:
    host.require_root()
    host.install_missing()
    provision.tools()
    lifecycle.start(home)
    return Workspace(home)


def up(home: Home, project: Path, path: Path, stack: str | None, flags: Sequence[str]) -> int:
    with without_nodes() as trial:  # a mistake in the file should cost no build, and leave nothing running
        file = StackFile(path)
        overlay.apply(trial.home, file)
        provision.require_supported(_read(project, file, stack or stack_name(trial, path, file)))
    workspace = start(home)
    settings = configure(workspace, project, path, stack)
    if status := workspace.call("pulumi", "up", "--yes", "--skip-preview", *flags):
        return status
    access.refresh(workspace)
    domains = settings.hetzner.domains if settings.hetzner else ()
    return 0 if settings.join else demo.show(workspace, next(iter(domains), None))


@contextmanager
def without_nodes() -> Iterator[Workspace]:
    """A sandbox that only keeps records. It needs no root, and lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="keelyard-") as folder:
        home = Home(Path(folder))
        workspace, recorder = Workspace(home), ssh.serve(home)
        servers = [*api.serve(home), recorder]
        threading.Thread(target=recorder.serve_forever, args=[0.01], daemon=True).start()
        stand_in = ["bash", str(Path(ssh.__file__).with_suffix(".sh")), str(recorder.server_address[1])]
        write_program(workspace.programs / "ssh", stand_in)
        try:
            yield workspace
        finally:
            for server in servers:
                server.shutdown()
                server.server_close()


def preview_in(workspace: Workspace, project: Path, path: Path, stack: str | None) -> list[str]:
    """The command that previews a file. The stack keeps the one that it was last given."""
    file = StackFile(path)
    stack = stack or stack_name(workspace, path, file)
    with suppress(config.ConfigError):  # Pulumi will show it, as it would to a user
        _lay_over(workspace, project, file, stack)
    workspace.set_up(project)
    draft = workspace.home.path / "preview.yaml"
    draft.write_text(_for_pulumi(workspace, file, stack))
    return ["pulumi", "preview", "--stack", stack, "--config-file", str(draft)]


def preview(home: Home, project: Path, path: Path, stack: str | None, flags: Sequence[str]) -> int:
    if lifecycle.is_up(home):
        host.require_root()
        workspace = Workspace(home)
        return workspace.call(*preview_in(workspace, project, path, stack), *flags)
    with without_nodes() as workspace:
        return workspace.call(*preview_in(workspace, project, path, stack), *flags)


def _running(home: Home) -> Workspace:
    lifecycle.enter(home)
    host.require_root()
    return Workspace(home)


def execute(home: Home, stack: str | None, command: Sequence[str]) -> int:
    workspace = _running(home)
    access.refresh(workspace)
    return workspace.call(*command, stack=stack)


def switch(home: Home, action: str, name: str) -> int:
    _running(home)
    provision.inside(home, action, Machine.existing(home, name).name)
    return 0


def down(home: Home) -> int:
    if home.has_nodes:
        host.require_root()
        lifecycle.remove(home)
    return 0
