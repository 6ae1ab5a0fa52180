"""Every fix passes through here, so that none is offered which the operator's owner would undo."""

from __future__ import annotations

import itertools
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.gitops.commands import resume, try_again
from kubectl_plugins.health.gitops.places import where_it_is_defined, where_to_edit
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.gitops import Owner, Undo
from kubectl_plugins.support.quoting import ShellCommand

# What op-install writes for these flags. The others, such as --approve, leave the manifest as it is.
_FIELDS_OF_FLAGS = {
    "--env": "spec.config.env",
    "--config": "spec.config",
    "--channel": "its channel",
    "--catalog": "its catalog",
    "--version": "its version",
    "--approval": "spec.installPlanApproval",
    "--service-account": "spec.serviceAccount.name",
    "--parameter": "spec.parameters",
    "-p": "spec.parameters",
}
_NOT_FROM_GIT = ("pod", "replicaset", "lease", "installplan", "clusterserviceversion", "node", "namespace")


class Adviser:
    def __init__(self, snapshot: Snapshot, item: Obj, chain: Sequence[Owner], parts: Collection[str]) -> None:
        """`item` stands for the operator, and `parts` are the names of its objects."""
        self._snapshot, self._item, self._chain, self._owner, self._parts = snapshot, item, chain, chain[0], parts

    def lasting(self, finding: Finding) -> Finding:
        commands = [command.words for command in self._snapshot.origin.read(finding.fix)]
        if self._owner.kind == HELM_RELEASE:
            if any(words[0] == "helm" for words in commands):
                return self._instead_of_helm(finding)
            if any(words[:2] == ["kubectl", "op-install"] and "helm" in words[3:] for words in commands):
                return self._for_stale_crds(finding)
        edits = [edit for words in commands if words[0] == "kubectl" and (edit := self._edit_in(words[1:]))]
        if not edits:
            return finding
        owner, place = self._owner, where_to_edit(self._snapshot, self._chain)
        undo = owner.undoes(self._item)
        if (fields := [field for words in commands for field in _fields_set_by(words)]) and all(
            owner.ignores(self._item, field) for field in fields
        ):
            if owner.keeps_what_it_ignores:
                return finding
            undo = min(undo, Undo.LATER)
        if undo is Undo.SOON:
            advice = f"{owner.title} undoes an edit in the cluster. Make the change in {place}: {'; '.join(edits)}."
            advice += " To apply it at once:"
            return replace(finding, advice=advice, fix=self._apply_now())
        when = "may undo an edit in the cluster" if undo is Undo.PERHAPS else "undoes an edit when it next applies"
        return replace(finding, advice=f"{owner.title} {when}, so make this change in {place} too. {finding.advice}")

    def _instead_of_helm(self, finding: Finding) -> Finding:
        owner = self._owner
        place = f"{owner.title}{where_it_is_defined(self._snapshot, self._chain)}"
        advice = f"Flux manages this release, and would undo what helm does. To go back, revert the change to {place}."
        if not owner.object:
            return replace(
                finding,
                advice=advice,
                fix=self._snapshot.origin.kubectl(
                    "describe", owner.kind.resource, owner.ref.name, namespace=owner.ref.namespace
                ),
            )
        return replace(finding, advice=f"{advice} To have it try again:", fix=self._apply_now())

    def _for_stale_crds(self, finding: Finding) -> Finding:
        place = f"{self._owner.title}{where_it_is_defined(self._snapshot, self._chain)}"
        advice = f"Flux leaves CRDs as they are by default. Set spec.upgrade.crds: CreateReplace in {place}. Then:"
        return replace(finding, advice=advice, fix=self._apply_now())

    def _apply_now(self) -> ShellCommand:
        origin, owner = self._snapshot.origin, self._owner
        return resume(origin, owner) if owner.is_suspended else try_again(origin, owner)

    def _edit_in(self, words: list[str]) -> str:
        """In words, if the command edits a part of the operator. A restart, a grant or a diagnosis doesn't."""
        verb, *rest = words
        if verb == "op-install":
            return _install_edit(rest, self._item)
        if verb in ("set", "rollout"):
            verb = f"{verb} {rest.pop(0)}"
        if verb not in ("scale", "set env", "rollout resume", "patch", "edit", "label", "annotate") or not rest:
            return ""
        kind, _, name = rest.pop(0).partition("/")
        name = name or (rest.pop(0) if rest else "")
        if name not in self._parts or kind.startswith(_NOT_FROM_GIT):
            return ""
        return f"for {kind.partition('.')[0]} {name}, {_change(verb, rest)}"


def _fields_set_by(words: list[str]) -> list[str]:
    """As JSON pointers. An empty one stands for the whole object."""
    if words[1:2] == ["patch"] and "-p" in words:
        settings = _settings(json.loads(words[words.index("-p") + 1]), "")
        return ["/" + setting.partition(" ")[0].replace(".", "/").lstrip("/") for setting in settings]
    return [{"scale": "/spec/replicas", "rollout": "/spec/paused"}.get(words[1], "")]


def _change(verb: str, arguments: list[str]) -> str:
    values = [word for word in arguments if not word.startswith("-")]
    if verb == "scale":
        return f"set spec.replicas to {arguments[0].partition('=')[2]}"
    if verb == "rollout resume":
        return "remove spec.paused"
    if verb == "patch" and "-p" in arguments:
        return f"set {listed(_settings(json.loads(arguments[arguments.index('-p') + 1]), ''))}"
    field = {"set env": "env", "label": "labels", "annotate": "annotations"}.get(verb)
    return f"set {listed(values)} in its {field}" if field else "correct the manifest"


def _settings(patch: object, path: str) -> Iterator[str]:
    if isinstance(patch, dict) and patch:
        for key, value in patch.items():
            yield from _settings(value, f"{path}.{key}".removeprefix("."))
    elif isinstance(patch, list) and not path:  # a JSON patch
        yield from (f"{step['path']} to {json.dumps(step.get('value'))}" for step in patch)
    else:
        yield f"{path} to {json.dumps(patch)}"


def _install_edit(arguments: list[str], item: Obj) -> str:
    settings = []
    for word, following in itertools.pairwise([*arguments, ""]):
        flag, _, value = word.partition("=")
        if flag in _FIELDS_OF_FLAGS:
            settings.append(f"{_FIELDS_OF_FLAGS[flag]} to {value or following}")
    return f"for {item.kind} {item.name}, set {listed(settings)}" if settings else ""
