"""Installs packages from conda-forge into a folder, so that nobody needs conda itself."""

import argparse
import asyncio
import tempfile
from pathlib import Path

import rattler

CHANNELS = ["conda-forge"]


async def install(specs: list[str], folder: Path, alone: bool, cache: Path) -> None:
    gateway = rattler.Gateway(cache_dir=cache / "index")
    records = await rattler.solve(
        CHANNELS, specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    if alone:
        names = {spec.split()[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-deps", action="store_true", help="leave out what they depend on")
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="+", metavar="'NAME ==VERSION [BUILD]'")
    arguments = parser.parse_args()
    # The cache is on the folder's file system, so that files are linked and not copied.
    with tempfile.TemporaryDirectory(dir=arguments.folder.parent) as cache:
        asyncio.run(install(arguments.specs, arguments.folder, arguments.no_deps, Path(cache)))


if __name__ == "__main__":
    main()
