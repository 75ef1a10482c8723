"""conda_install.py PREFIX SPEC...: installs conda-forge packages on a machine with no conda client."""

import asyncio
import os
import sys

import rattler


async def install(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # Rattler's threads cannot be joined, and may crash an interpreter that is shutting down.
