"""Writes the checksums, and a krew manifest for each plugin, from the archives that are in dist/.

To merge the builds of several platforms, put their archives there and run this again.
"""

import hashlib
import importlib
import os

from release import DIST, PLUGINS, VERSION, archive_name, executable_name

from kubectl_plugins.support.yaml_writing import to_yaml

DOWNLOAD_URL = os.environ.get("DOWNLOAD_URL") or "https://example.com/kubectl-op/{version}"
PLATFORMS = [(system, arch) for system in ("linux", "darwin", "windows") for arch in ("amd64", "arm64")]
SHORT_DESCRIPTIONS = {
    "catalog": "Search and manage operator catalogs",
    "dev": "Run an operator from source, with reload",
    "groups": "Check and repair OLM OperatorGroups",
    "install": "Install an operator and wait until it runs",
    "status": "List operators and say why one is stuck",
    "uninstall": "Remove an operator, keeping its data",
}


def checksum(name: str) -> str:
    return hashlib.sha256((DIST / name).read_bytes()).hexdigest()


def manifest(plugin: str, built: dict[tuple[str, str], str]) -> dict[str, object]:
    command = getattr(importlib.import_module(f"kubectl_plugins.commands.{plugin}"), f"op_{plugin}")
    link = f'ln -s kubectl-op_{plugin} "${{KREW_ROOT:-$HOME/.krew}}/bin/kubectl_complete-op_{plugin}"'
    platforms = [
        {
            "selector": {"matchLabels": {"os": system, "arch": arch}},
            "uri": f"{DOWNLOAD_URL.format(version=VERSION).rstrip('/')}/{name}",
            "sha256": checksum(name),
            "bin": executable_name(plugin, system),
        }
        for (system, arch), name in built.items()
    ]
    return {
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": f"op-{plugin}"},
        "spec": {
            "version": VERSION,
            "shortDescription": SHORT_DESCRIPTIONS[plugin],
            "description": " ".join(command.help.split("\n\n")[0].split()),
            "caveats": f"For tab completion, run:\n  {link}\nIf /tmp is noexec, set TMPDIR to another folder.\n",
            "platforms": platforms,
        },
    }


def main() -> None:
    (DIST / "plugins").mkdir(parents=True, exist_ok=True)
    archives = []
    for plugin in PLUGINS:
        names = {platform: archive_name(plugin, *platform) for platform in PLATFORMS}
        built = {platform: name for platform, name in names.items() if (DIST / name).exists()}
        path = DIST / "plugins" / f"op-{plugin}.yaml"
        path.unlink(missing_ok=True)
        if built:
            path.write_text(to_yaml(manifest(plugin, built)))
        archives += built.values()
    if not archives:
        raise SystemExit(f"{DIST} has no archive of {VERSION}")
    (DIST / "checksums.txt").write_text("".join(f"{checksum(name)}  {name}\n" for name in archives))


if __name__ == "__main__":
    main()
