"""An object that something else cannot work without."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Facts, Ref
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand, in_turn

_NOT_FOUND = re.compile(r"""(\w+)(?:\.[a-z0-9.-]+)? \\?["'](?:([a-z0-9-]+)/)?([a-z0-9][a-z0-9.-]*)\\?["'] not found""")
_CERTIFICATE_OR_KEY = re.compile(r"(?i)(^|[-._])(certs?|certificates?|crt|tls|ca|pem|ssh|keystore)($|[-._])")
_LACKS_A_CERTIFICATE = re.compile(
    r"(?i)(\.crt|\.pem|\bcert\w*).*(no such file|not exist|PEM data|invalid|not found)|invalid certs"
)


@dataclass(frozen=True)
class Need(Facts):
    kind: Kind
    namespace: str
    name: str
    key: str = ""

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.name}"

    @property
    def ref(self) -> Ref:
        return Ref(self.kind.name, self.name, self.namespace if self.kind.namespaced else "")

    def find(self, snapshot: Snapshot) -> Listing:
        return snapshot.list(self.kind, self.namespace, name=self.name, metadata_only=True, with_managers=True)


def keys_of(item: Obj) -> set[str]:
    """Of a Secret or ConfigMap, by its managers, so that no value is read. Empty if they don't tell."""
    entries = item.parts("metadata.managedFields")
    parts = (entry.part(f"fieldsV1.f:{part}") for entry in entries for part in ("data", "stringData", "binaryData"))
    return {key.removeprefix("f:") for part in parts for key in part} - {"."}


def not_found_in(error: str, kinds: Iterable[Kind], namespace: str) -> Iterator[Need]:
    """In the words of the API server and its clients."""
    by_word = {word: kind for kind in kinds for word in (kind.name.lower(), kind.plural)}
    for word, place, name in _NOT_FOUND.findall(error):
        if kind := by_word.get(word.lower()):
            yield Need(kind, place or namespace, name)


def needs_of_pod(pod: Obj) -> list[Need]:
    """The Secrets and ConfigMaps without which it cannot start."""
    containers = [*pod.parts("spec.initContainers"), *pod.parts("spec.containers")]
    holders = [
        *pod.parts("spec.volumes"),
        *(source for container in containers for source in container.parts("envFrom")),
        *(variable.part("valueFrom") for container in containers for variable in container.parts("env")),
    ]
    return [
        Need(kind, pod.namespace, reference.text("secretName") or reference.text("name"), reference.text("key"))
        for holder in holders
        for kind, stem in ((SECRET, "secret"), (CONFIG_MAP, "configMap"))
        for reference in (holder.part(stem + ending) for ending in ("", "Ref", "KeyRef"))
        if reference and reference.get("optional") is not True
    ]


def mounted_secret_in(error: str, pod: Obj) -> Need | None:
    """The Secret that should have the certificate which a container says it lacks."""
    if not _LACKS_A_CERTIFICATE.search(error):
        return None
    secrets = {volume.text("name"): volume.text("secret.secretName") for volume in pod.parts("spec.volumes")}
    mounts = [mount for container in pod.parts("spec.containers") for mount in container.parts("volumeMounts")]
    mounts = [mount for mount in mounts if secrets.get(mount.text("name"))]
    named = [mount for mount in mounts if mount.text("mountPath") in error] or mounts
    return Need(SECRET, pod.namespace, secrets[named[0].text("name")], "tls.crt") if len(named) == 1 else None


def how_to_create(origin: Origin, needs: Sequence[Need]) -> tuple[str, ShellCommand]:
    """Advice and a command, for Secrets and ConfigMaps. A placeholder is no certificate, so it has none for those."""
    keys: dict[tuple[Kind, str, str], list[str]] = defaultdict(list)
    for need in needs:
        keys[need.kind, need.namespace, need.name] += filter(None, [need.key])
    if any(_CERTIFICATE_OR_KEY.search(word) for need in needs if need.kind == SECRET for word in (need.name, need.key)):
        return "Have a certificate issued into it, as the operator's documentation describes.", NO_COMMAND
    commands = (
        origin.kubectl(
            *(("create", "secret", "generic") if kind == SECRET else ("create", "configmap")),
            name,
            *(f"--from-literal={key}=VALUE" for key in dict.fromkeys(names or ["KEY"])),
            namespace=namespace,
        )
        for (kind, namespace, name), names in keys.items()
    )
    return f"Create {'it' if len(keys) == 1 else 'them'}, with the values that are expected:", in_turn(commands)
