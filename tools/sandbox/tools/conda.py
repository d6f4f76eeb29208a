"""Programs from conda-forge, without conda."""

import asyncio
from pathlib import Path

from .. import cache
from ..errors import SandboxError


def install(name: str, version: str, *, dependencies: bool = True) -> Path:
    """The prefix that holds the package."""
    label = f"downloading {name} {version} from conda-forge"
    key = f"conda/{name}-{version}"
    return cache.folder(key, label, lambda prefix: asyncio.run(_install(f"{name} {version}.*", prefix, dependencies)))


async def _install(spec: str, prefix: Path, dependencies: bool) -> None:
    import rattler  # slow to import, and seldom needed

    store = cache.root() / "conda/downloads"
    try:
        gateway = rattler.Gateway(cache_dir=store / "index")
        records = await rattler.solve(
            ["conda-forge"], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        if not dependencies:
            records = [record for record in records if record.name.normalized == spec.split()[0]]
        final = prefix.with_suffix("")  # paths inside the files must name where the folder ends up
        await rattler.install(records, prefix, cache_dir=store, show_progress=False, alternative_target_prefix=final)
    except Exception as error:  # rattler's errors share no base class
        raise SandboxError(f"could not get {spec} from conda-forge: {error}. Check the network and retry.") from None
