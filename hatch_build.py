"""The build hook that fetches the workbench's JavaScript libraries from npm.

It copies the ``dependencies`` of ``package.json``, with their licences, to a directory that Git
ignores and that wheels and source distributions include. The import map in ``index.html`` names
the copies.
"""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VENDOR_DIRECTORY = "src/calibrant/workbench/static/vendor"
VERSIONS_FILE = "versions.json"
# Each module's name in VENDOR_DIRECTORY, and its path in node_modules.
MODULES = {
    "preact.js": "preact/dist/preact.mjs",
    "preact-hooks.js": "preact/hooks/dist/hooks.mjs",
    "signals.js": "@preact/signals/dist/signals.mjs",
    "signals-core.js": "@preact/signals-core/dist/signals-core.mjs",
}


class VendorHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fetch_libraries(Path(self.root))


def fetch_libraries(root: Path) -> None:
    """Fill ``VENDOR_DIRECTORY``, unless it holds the pinned versions, as that of an sdist does."""
    versions = json.loads((root / "package.json").read_text("utf-8"))["dependencies"]
    vendor_directory = root / VENDOR_DIRECTORY
    versions_path = vendor_directory / VERSIONS_FILE
    if versions_path.is_file() and json.loads(versions_path.read_text("utf-8")) == versions:
        return
    npm = shutil.which("npm")
    if npm is None:
        raise RuntimeError(
            "Building calibrant from a Git checkout needs npm, to fetch the workbench's JavaScript "
            "libraries. Install Node.js (https://nodejs.org), or install a wheel of calibrant."
        )
    # In the project's own directory, --omit=dev would remove a developer's tools.
    with TemporaryDirectory() as temporary_directory:
        shutil.copy(root / "package.json", temporary_directory)
        command = [npm, "install", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(command, cwd=temporary_directory, check=True)
        node_modules = Path(temporary_directory, "node_modules")
        shutil.rmtree(vendor_directory, ignore_errors=True)
        vendor_directory.mkdir()
        for name, path in MODULES.items():
            shutil.copyfile(node_modules / path, vendor_directory / name)
        for package in versions:
            licence_name = f"LICENSE-{package.removeprefix('@').replace('/', '-')}.txt"
            shutil.copyfile(node_modules / package / "LICENSE", vendor_directory / licence_name)
    versions_path.write_text(json.dumps(versions, indent=2) + "\n", "utf-8")
