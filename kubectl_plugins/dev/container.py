"""The kubelet's part: the arguments of the operator's container, with the files that they name."""

from __future__ import annotations

import base64
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests, expanded

_SHELLS = ("sh", "bash", "dash", "ash")
_ALL_ADDRESSES = re.compile(r"(0\.0\.0\.0|\[::\]|(?=:\d))(:\d+)?")
_CERTIFICATES = re.compile(r"(?i)webhook.*cert\w*[-_.]?(dir|path)")  # OLM mounts them with no word in the manifests
_FILE = re.compile(r"[\w./-]+\.(ya?ml|json|toml|conf|crt|key|pem)")


def deployed_arguments(
    manifests: ProjectManifests, environment: Mapping[str, str], folder: Path, certificates: Path | None
) -> list[list[str]]:
    """Each flag with its value, or a subcommand. Its volumes go into `folder`, and `certificates` serve its webhooks.

    It leaves out those that name what only a Pod has, choose a cluster, or would listen on all addresses.
    """
    command, container = manifests.container.texts("command"), manifests.container
    if command and PurePosixPath(command[0]).name in _SHELLS:
        return []
    mounts = _mount(manifests, folder, certificates)
    arguments = []
    for words in _grouped([expanded(word, environment) for word in (*command[1:], *container.texts("args"))]):
        flag, _, value = "=".join(words).partition("=")
        here = str(certificates) if certificates and _CERTIFICATES.search(flag) else _as_here(value, mounts)
        is_for_webhooks = "webhook" in flag.lower() and not certificates and value != "false"
        if not (here is None or is_for_webhooks or flag.lstrip("-") in ("kubeconfig", "master")):
            arguments.append(words if here == value else [f"{flag}={here}"])
    return arguments


def _grouped(words: list[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    for word in words:
        last = groups[-1] if groups else [""]
        if last[-1].startswith("-") and "=" not in last[-1] and not word.startswith("-"):
            last.append(word)
        else:
            groups.append([word])
    return groups


def _as_here(value: str, mounts: Mapping[PurePosixPath, Path | None]) -> str | None:
    """None if it cannot work on this machine."""
    if "$(" in value or _ALL_ADDRESSES.fullmatch(value):
        return None
    if not (value.startswith("/") or _FILE.fullmatch(value)):
        return value
    path = PurePosixPath("/", value)
    if mount := next((place for place in (path, *path.parents) if place in mounts), None):
        local = (source := mounts[mount]) and source / path.relative_to(mount)
        return str(local) if local and local.exists() else None
    return None if _FILE.fullmatch(value) and value.startswith("/") else value


def _mount(manifests: ProjectManifests, folder: Path, certificates: Path | None) -> dict[PurePosixPath, Path | None]:
    volumes = {volume.text("name"): volume for volume in manifests.deployment.parts("spec.template.spec.volumes")}
    shutil.rmtree(folder, ignore_errors=True)
    mounts: dict[PurePosixPath, Path | None] = {}
    for number, mount in enumerate(manifests.container.parts("volumeMounts")):
        volume, path = volumes.get(mount.text("name"), Obj()), mount.text("mountPath")
        files, source = dict(_files_of(volume, manifests)), None
        if files or "emptyDir" in volume:
            (source := folder / str(number)).mkdir(parents=True)
            for name, content in files.items():
                (source / name).write_bytes(content)
        elif re.search("cert|tls", f"{path} {volume.text('secret.secretName')}") and "secret" in volume:
            source = certificates
        mounts[PurePosixPath(path)] = source and source / mount.text("subPath")
    return mounts


def _files_of(volume: Obj, manifests: ProjectManifests) -> Iterator[tuple[str, bytes]]:
    """A key that is no plain name is left out, as the server would refuse it."""
    for kind, name in ((CONFIG_MAP, volume.text("configMap.name")), (SECRET, volume.text("secret.secretName"))):
        for source in (with_stored_data(each) for each in manifests.of_kind(kind) if each.name == name):
            for key, text in source.table("data").items():
                if re.fullmatch(r"\.?\w[\w.-]*", key):
                    yield key, base64.b64decode(text) if kind == SECRET else text.encode()
