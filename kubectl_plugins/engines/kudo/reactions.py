"""What a plan may do once an Instance is written. Only KUDO can render its templates. Pure."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence

from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import listable_kinds, served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR_VERSION, dependencies_of, version_of
from kubectl_plugins.model.effects import AtRisk, Effect, Update, unseen_in, written
from kubectl_plugins.safety.data import is_at_stake, is_custom
from kubectl_plugins.support.files import FileError, parse_documents

_DELETING_TASKS = ("Delete", "Toggle")
_KIND = re.compile(r"""kind["']?:\s*["']?(\w+)""")
_METADATA = re.compile(r"(?ms)^metadata:.*?(?=^\w|\Z)")
_NAME = re.compile(r"""(?<![./-])\b(?:name|[a-z]+Name)["']?:[ \t]*["']?([\w.*-]+)""")


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    coming = {after.name: after for kind, _, after in written(effects) if kind == OPERATOR_VERSION}
    for before, after in _set_off(snapshot, effects):
        name = after.text("spec.operatorVersion.name")
        stored = Listing((coming[name],)) if name in coming else version_of(snapshot, after)
        yield from unseen_in(stored, OPERATOR_VERSION, after.namespace)
        version = stored.first
        if name != before.text("spec.operatorVersion.name"):
            yield from template_effects(snapshot, after.namespace, version.table("spec.templates"))
        if before:  # with its dependencies, to which it passes parameters on
            yield AtRisk(INSTANCE, before, may_go=True)
        yield from _with_dependencies(snapshot, version, after.name, after.namespace, list(coming.values()))


def _set_off(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[tuple[Obj, Obj]]:
    """Each Instance as it is and as it will be. One whose plan is stuck goes on once its version is put right."""
    for kind, before, after in written(effects):
        if before.deleting or before.get("spec") == after.get("spec"):
            continue
        if kind == INSTANCE:
            yield before, after
        elif kind == OPERATOR_VERSION:
            instances = snapshot.list(INSTANCE, after.namespace)
            yield from ((each, each) for each in instances if each.text("spec.operatorVersion.name") == after.name)


def _with_dependencies(
    snapshot: Snapshot, version: Obj, instance: str, namespace: str, coming: Sequence[Obj], above: tuple[str, ...] = ()
) -> Iterator[Effect]:
    yield from _named_by(snapshot, version, instance, namespace)
    for child, task in dependencies_of(instance, version):
        yield from unseen_in(stored := snapshot.list(OPERATOR_VERSION, namespace), OPERATOR_VERSION, namespace)
        for other in (*coming, *stored):
            if other.text("spec.operator.name") == task.text("spec.package") and other.name not in above:
                yield from _with_dependencies(snapshot, other, child, namespace, coming, (*above, other.name))


def template_effects(snapshot: Snapshot, namespace: str, templates: Mapping[str, str]) -> list[Effect]:
    """Of those that need no rendering. KUDO patches what exists."""
    effects: list[Effect] = []
    for manifest in plain_objects(templates):
        if (kind := served_kind(snapshot, manifest)) and is_at_stake(kind):
            place = (manifest.namespace or namespace) if kind.namespaced else ""
            live = snapshot.list(kind, place, name=manifest.name)
            effects += unseen_in(live, kind, place)
            effects += (Update(kind, item, with_stored_data(Obj(apply_merge_patch(item, manifest)))) for item in live)
    return effects


def plain_objects(templates: Mapping[str, str]) -> Iterator[Obj]:
    for name, text in templates.items():
        if "{{" in text:
            continue
        with contextlib.suppress(FileError):
            yield from (Obj(document) for document in parse_documents(text, name) if isinstance(document, dict))


def _named_by(snapshot: Snapshot, version: Obj, instance: str, namespace: str) -> Iterator[Effect]:
    """KUDO patches or deletes whatever has a template's name, whoever made it."""
    deleting = (task for task in version.parts("spec.tasks") if task.kind in _DELETING_TASKS)
    deleted = {file for task in deleting for file in task.texts("spec.resources")}
    for file, template in version.table("spec.templates").items():
        for kind, patterns in _identities(snapshot, template, instance):
            found = snapshot.list(kind, namespace, metadata_only=True)
            yield from unseen_in(found, kind, namespace)
            named = (item for item in found if any(_may_be(item.name, each) for each in patterns))
            may_go = file in deleted or kind == STATEFUL_SET  # which may shrink
            yield from (AtRisk(kind, item, may_go=may_go) for item in named)


def _may_be(name: str, pattern: str) -> bool:
    """What is between two wildcards may be the branch of an `if`."""
    return fnmatch.fnmatchcase(name, re.sub(r"\*.*\*", "*", pattern))


def _identities(snapshot: Snapshot, template: str, instance: str) -> Iterator[tuple[Kind, list[str]]]:
    """Of its objects that may hold data, and of its resources' outputs. A wildcard stands for what is rendered."""
    text = re.sub(r"\{\{.*?\}\}", "*", re.sub(r"\{\{-?\s*\$?\.Name\s*-?\}\}", instance, template))
    words, own = _KIND.findall(text), _NAME.findall("".join(_METADATA.findall(text)) or text)
    for kind in (kind for kind in listable_kinds(snapshot) if kind.name in words and is_at_stake(kind)):
        yield kind, own or ["*"]
        yield from ((output, _NAME.findall(text)) for output in (SECRET, CONFIG_MAP) if is_custom(kind))
