"""A restored resource has no status, so its operator takes it as new, and does again what it did once. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import SECRET, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import OWNERS
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.effects import AtRisk
from kubectl_plugins.safety.exposure import texts_in

_WRITES_OVER_DATA = {"restore", "recovery"}
_RUNS_ONCE = {"backup", "snapshot", "dump", "job", "run", "task", "workflow", "migration", "import", "export", "clone"}
_ENDED = {"complete", "completed", "completion", "finished", "done", "succeed", "succeeded", "success", "failed"}
_SOURCE = re.compile(r"(?i)(bootstrap\.|init\.)?(bootstrapFrom|initFrom|dataSource|(clone|restore|recover)\w*)")


def has_run(resource: Obj) -> bool:
    """Whether it is a piece of work that is over. Long-lived resources say Completed too, so its kind must say so."""
    noun, status = "".join(words_of(resource.kind)[-1:]), resource.part("status")
    is_scheduled = any(
        value and {"schedule", "cron"} & {*words_of(key)} for key, value in resource.part("spec").items()
    )
    if is_scheduled or not status:
        return False
    true = (condition.text("type") for condition in status.parts("conditions") if condition.get("status") == "True")
    said = [*true, *(f"{key} {value}" for key, value in status.items() if value and isinstance(value, str))]
    return noun in _WRITES_OVER_DATA or (noun in _RUNS_ONCE and not _ENDED.isdisjoint(words_of(" ".join(said))))


def loaded_anew(resource: Obj, saved: Sequence[Obj]) -> Iterator[AtRisk]:
    """Its claims, if it says where its first data comes from."""
    spec = resource.part("spec")
    paths = (*spec, *(f"{key}.{inner}" for key in spec for inner in spec.part(key)))
    source = next((path for path in paths if _SOURCE.fullmatch(path) and spec.at(path)), "")
    if not (source and resource.get("status")):
        return
    why = f"the operator takes {resource.kind} {resource.name} as new, and may load its spec.{source} once more"
    for claim in (item for item in saved if (item.kind, item.namespace) == (VOLUME_CLAIM.name, resource.namespace)):
        if f"-{resource.name}-" in f"-{claim.name}-" or resource.name in claim.labels.values():
            yield AtRisk(VOLUME_CLAIM, claim, why=why)


def is_temporary(item: Obj) -> bool:
    """Its owner knew its random name only from its status, as cert-manager does the key of a pending certificate."""
    return item.kind == SECRET.name and bool(item.text("metadata.generateName")) and OWNERS in item.annotations


def generated_secrets(snapshot: Snapshot, saved: Sequence[Obj]) -> list[Obj]:
    """Those that have stayed, that a saved resource names, and that a program has written. It may make up another."""
    named = {
        (resource.namespace, name)
        for resource in filter(_is_custom, saved)
        for name in (resource.name, *texts_in(resource.get("spec")))
    }
    named -= {(item.namespace, item.name) for item in saved if item.kind == SECRET.name}
    places = sorted({place for place, _ in named if place})
    heads = (head for place in places for head in snapshot.list(SECRET, place, metadata_only=True))
    return [
        secret
        for head in heads
        if (head.namespace, head.name) in named and not head.owner_uids
        for secret in snapshot.list(SECRET, head.namespace, name=head.name, with_managers=True)
        if not all(
            entry.text("manager").startswith(("kubectl", "helm")) for entry in secret.parts("metadata.managedFields")
        )
    ]


def _is_custom(item: Obj) -> bool:
    return not is_built_in(item.text("apiVersion").rpartition("/")[0])
