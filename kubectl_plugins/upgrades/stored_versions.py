"""What to do about a CRD that still has resources stored in a version which an upgrade drops."""

from __future__ import annotations

from collections.abc import Collection

from kubectl_plugins.cluster.crds import storage_version
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


def stored_version_cure(
    origin: Origin, crd: Obj, dropped: Collection[str], owner: str, namespace: str
) -> tuple[str, ShellCommand]:
    """Advice, and a command if there can be one. `owner` is the CRD's operator, if that is installed."""
    storage = storage_version(crd)
    if storage in dropped:
        return (
            f"The CRD still stores {storage}. It takes a release in between, which stores the new version",
            NO_COMMAND,
        )
    fix = origin.plugin("op-install", owner or crd.name, "--migrate-stored-versions", namespace=namespace)
    return f"Store its resources as {storage or 'the storage version'}", fix
