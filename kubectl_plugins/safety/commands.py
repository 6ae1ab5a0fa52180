"""What a command that we suggest would delete or label. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.origin import Invocation
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.selectors import EVERYTHING, Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.effects import Deletion, Update
from kubectl_plugins.support.quoting import ShellCommand


def deletions_by(snapshot: Snapshot, fix: ShellCommand) -> list[Deletion]:
    commands = (command for command in snapshot.origin.read(fix) if command.words[:2] == ["kubectl", "delete"])
    return [deletion for command in commands for deletion in _deleted_by(snapshot, command)]


def labelled_by(snapshot: Snapshot, fix: ShellCommand) -> list[Update]:
    """Of `kubectl label TYPE NAME KEY=VALUE...`."""
    updates: list[Update] = []
    for words, namespace in snapshot.origin.read(fix):
        if words[:2] == ["kubectl", "label"] and (kind := _kind_named(snapshot, words[2])):
            patch = {"metadata": {"labels": dict(word.split("=", 1) for word in words[4:] if "=" in word)}}
            found = snapshot.list(kind, namespace, name=words[3])
            updates += (Update(kind, item, Obj(apply_merge_patch(item, patch))) for item in found)
    return updates


def _deleted_by(snapshot: Snapshot, command: Invocation) -> Iterator[Deletion]:
    words = command.words[2:]
    labels = Selector.parse(words[words.index("-l") + 1]) if "-l" in words else EVERYTHING
    for word, name in [(words[0], "")] if labels else _targets([word for word in words if not word.startswith("-")]):
        if kind := _kind_named(snapshot, word):
            found = snapshot.list(kind, command.namespace, name=name or None, labels=labels)
            yield from (Deletion(kind, item) for item in found)


def _kind_named(snapshot: Snapshot, word: str) -> Kind | None:
    """Mostly one that the finding was made from, which a dump has even without its CRD."""

    def among(kinds: Iterable[Kind]) -> Kind | None:
        return next((kind for kind in kinds if word in (kind.resource, kind.plural, kind.name.lower())), None)

    return among(query.kind for query in snapshot.root.asked) or among(listable_kinds(snapshot))


def _targets(words: list[str]) -> list[tuple[str, str]]:
    """Of TYPE NAME..., or of TYPE/NAME..."""
    if "/" in words[0]:
        return [(word, name) for word, _, name in (each.partition("/") for each in words)]
    return [(words[0], name) for name in words[1:]]
