"""An operator takes a resource that is made again as new, and does again what it did once. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.kinds import JOB, POD, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import OWNERS
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.effects import AtRisk, Creation, Effect
from kubectl_plugins.ownership.marks import is_hook
from kubectl_plugins.safety.data import is_custom

_WRITES_OVER_DATA = {"restore", "recovery"}
_RUNS_ONCE = {"backup", "snapshot", "dump", "job", "run", "task", "workflow", "migration", "import", "export", "clone"}
_ENDED = {"complete", "completed", "completion", "finished", "done", "succeed", "succeeded", "success", "failed"}


def run_again(effects: Sequence[Effect]) -> Iterator[AtRisk]:
    """For a return to an earlier state, whose restores have all run before."""
    for new in (effect for effect in effects if isinstance(effect, Creation)):
        if writes_over_data(new.kind, new.object):
            why = f"{new.kind.name} {new.object.name} would be made again, and may write over the present data"
            yield AtRisk(new.kind, new.object, why=why)


def writes_over_data(kind: Kind, item: Obj) -> bool:
    """A restore, or other work that is named as one or may write to a claim. A hook is meant to run each time."""
    if not ((is_custom(kind) or kind in (JOB, POD)) and is_work(item)) or is_hook(item):
        return False
    claims = (part.part("persistentVolumeClaim") for part in _maps_in(item.get("spec")))
    may_write = any(claim and not claim.get("readOnly") for claim in claims)
    return may_write or not _WRITES_OVER_DATA.isdisjoint([_noun(item), *words_of(item.name)])


def is_work(resource: Obj) -> bool:
    """Whether it runs once, by its kind or its Pods."""
    spec = resource.part("spec")
    is_scheduled = any(value and {"schedule", "cron"} & {*words_of(key)} for key, value in spec.items())
    ends = resource.kind == POD.name and spec.get("restartPolicy") in ("Never", "OnFailure")
    return (ends or _noun(resource) in _WRITES_OVER_DATA | _RUNS_ONCE) and not is_scheduled


def _maps_in(node: object) -> Iterator[Obj]:
    if isinstance(node, dict):
        yield Obj(node)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _maps_in(child)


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


def _noun(resource: Obj) -> str:
    return "".join(words_of(resource.kind.removesuffix("Set"))[-1:])
