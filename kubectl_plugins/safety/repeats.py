"""An operator takes a resource that is made again as new, and does again what it did once. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kubectl_plugins.cluster.kinds import SECRET, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import OWNERS
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.effects import AtRisk, Creation, Effect, Update
from kubectl_plugins.safety.data import is_custom
from kubectl_plugins.safety.exposure import texts_in
from kubectl_plugins.safety.sight import Sight

_WRITES_OVER_DATA = {"restore", "recovery"}
_RUNS_ONCE = {"backup", "snapshot", "dump", "job", "run", "task", "workflow", "migration", "import", "export", "clone"}
_ENDED = {"complete", "completed", "completion", "finished", "done", "succeed", "succeeded", "success", "failed"}
_SOURCE = re.compile(r"(?i)(bootstrap\.|init\.)?(bootstrapFrom|initFrom|dataSource|(clone|restore|recover)\w*)")
_PEOPLES_TOOLS = ("kubectl", "helm", "argocd", "kustomize")  # what they write, no operator has made up


def at_risk_from(sight: Sight, effects: Sequence[Effect]) -> list[AtRisk]:
    """What is there already, and the operators of the plan's new resources may overwrite."""
    created = [effect for effect in effects if isinstance(effect, Creation)]
    rebound = [new.object for new in created if new.kind == VOLUME_CLAIM and new.object.text("status.phase") == "Bound"]
    updates = (effect for effect in effects if isinstance(effect, Update) and is_custom(effect.kind))
    loading = [new.object for new in _new_resources(effects)]
    loading += (update.after for update in updates if not _source_of(update.object))
    claims = (risk for resource in loading for risk in _loaded_anew(sight, resource, rebound))
    return [*claims, *(AtRisk(SECRET, secret) for secret in generated_secrets(sight.snapshot, effects))]


def _loaded_anew(sight: Sight, resource: Obj, rebound: Sequence[Obj]) -> Iterator[AtRisk]:
    """Its claims, if it says where its first data comes from. At a first install it has none."""
    spec, place = resource.part("spec"), resource.namespace
    if not (source := _source_of(resource)):
        return
    live = sight.need(VOLUME_CLAIM, place, sight.snapshot.list(VOLUME_CLAIM, place, metadata_only=True))
    for claim in (*live, *(claim for claim in rebound if claim.namespace == place)):
        is_its = f"-{resource.name}-" in f"-{claim.name}-" or resource.name in claim.labels.values()
        if is_its and claim.name not in texts_in(spec.at(source)):
            why = f"the operator of {resource.kind} {resource.name} may load its spec.{source}"
            yield AtRisk(VOLUME_CLAIM, claim, why=f"{why} over the data of claim {claim.name}")


def _source_of(resource: Obj) -> str:
    """The path in its spec. A plain value such as a recoveryTimeout is none."""
    spec = resource.part("spec")
    paths = filter(_SOURCE.fullmatch, (*spec, *(f"{key}.{inner}" for key in spec for inner in spec.part(key))))
    return next((path for path in paths if spec.part(path) or (spec.text(path) and path.endswith("From"))), "")


def generated_secrets(snapshot: Snapshot, effects: Sequence[Effect]) -> list[Obj]:
    """Those that a new resource names, and that a program has written. Its operator may make up another."""
    names: dict[str, set[str]] = defaultdict(set)  # by namespace, which is none for a cluster-scoped resource
    for resource in (new.object for new in _new_resources(effects)):
        names[resource.namespace] |= {resource.name, *texts_in(resource.get("spec"))}
    heads = (
        head
        for place, named in names.items()
        for head in snapshot.list(SECRET, place, metadata_only=True)
        if head.name in named and not head.owner_uids
    )
    secrets = (snapshot.list(SECRET, head.namespace, name=head.name, with_managers=True).first for head in heads)
    return [
        secret
        for secret in secrets
        if not all(entry.text("manager").startswith(_PEOPLES_TOOLS) for entry in secret.parts("metadata.managedFields"))
    ]


def run_again(effects: Sequence[Effect]) -> Iterator[AtRisk]:
    """For a return to an earlier state, whose restores have all run before."""
    for new in _new_resources(effects):
        if _noun(new.object) in _WRITES_OVER_DATA:
            why = f"{new.kind.name} {new.object.name} would be made again, and would write over the present data"
            yield AtRisk(new.kind, new.object, why=why)


def is_work(resource: Obj) -> bool:
    """Whether it is of a kind that runs once."""
    spec = resource.part("spec")
    is_scheduled = any(value and {"schedule", "cron"} & {*words_of(key)} for key, value in spec.items())
    return _noun(resource) in _WRITES_OVER_DATA | _RUNS_ONCE and not is_scheduled


def has_run(resource: Obj) -> bool:
    """Long-lived resources say Completed too, so its status alone doesn't tell."""
    if not ((status := resource.part("status")) and is_work(resource)):
        return False
    true = (condition.text("type") for condition in status.parts("conditions") if condition.get("status") == "True")
    said = [*true, *(f"{key} {value}" for key, value in status.items() if value and isinstance(value, str))]
    return _noun(resource) in _WRITES_OVER_DATA or not _ENDED.isdisjoint(words_of(" ".join(said)))


def is_temporary(item: Obj) -> bool:
    """Its owner knew its random name only from its status, as cert-manager does the key of a pending certificate."""
    return item.kind == SECRET.name and bool(item.text("metadata.generateName")) and OWNERS in item.annotations


def _new_resources(effects: Iterable[Effect]) -> Iterator[Creation]:
    return (effect for effect in effects if isinstance(effect, Creation) and is_custom(effect.kind))


def _noun(resource: Obj) -> str:
    return "".join(words_of(resource.kind)[-1:])
