"""From a type as kubectl takes it, such as `th` or `things.example.com`, to its kind. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.crds import defined_kind, is_built_in
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CONFIG_MAP,
    CRD,
    CRON_JOB,
    EVENT,
    JOB,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    POD,
    SECRET,
    SERVICE,
    VALIDATING_WEBHOOKS,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
    as_declared,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import Discover, refused
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.support.errors import Error, InvalidRequest, NotFound

_USUAL_CHILDREN = (*WORKLOADS, POD, JOB, CRON_JOB, SERVICE, CONFIG_MAP, SECRET, VOLUME_CLAIM)
_SHORT_NAMES = {
    NAMESPACE: ["ns"],
    CRD: ["crd", "crds"],
    API_SERVICE: [],
    MUTATING_WEBHOOKS: [],
    VALIDATING_WEBHOOKS: [],
}


@dataclass(frozen=True, kw_only=True)
class ListTypes(Probe):
    """The answer has an entry for each resource, in the preferred version of its group."""

    kind = Kind("v1", "APIResourceList", "apis", namespaced=False)
    accept = ",".join(
        f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
    )
    is_read = True
    root: str

    def request(self) -> tuple[str, Any]:
        return self.root, None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok or "items" not in reply.document:
            return refused(reply)
        entries: dict[tuple[str, str], Obj] = {}
        for group in reply.document.parts("items"):
            for version in group.parts("versions"):
                for resource in version.parts("resources"):
                    api_version = f"{group.name}/{version.text('version')}".lstrip("/")
                    kind = [
                        api_version,
                        resource.text("responseKind.kind"),
                        resource.text("resource"),
                        resource.get("scope") == "Namespaced",
                    ]
                    entries.setdefault(
                        (group.name, resource.text("resource")),
                        Obj(type=kind, short=resource.texts("shortNames"), verbs=resource.texts("verbs")),
                    )
        return Listing(tuple(entries.values()))


def served_types(snapshot: Snapshot) -> dict[Kind, list[str]]:
    """With their short names. Where discovery can't be asked, as in a dump, the CRDs have to do."""
    answers = [snapshot.probe(ListTypes(root=root)) for root in ("/api", "/apis")]
    if any(answer.gap not in (None, Gap.NOT_FETCHED) for answer in answers):
        return _SHORT_NAMES | {defined_kind(crd): crd.texts("spec.names.shortNames") for crd in snapshot.list(CRD)}
    return snapshot.derived(
        ListTypes,
        answers,
        lambda: {as_declared(Kind(*entry["type"])): entry.texts("short") for answer in answers for entry in answer},
    )


def listable_kinds(snapshot: Snapshot) -> list[Kind]:
    """The kinds whose objects are stored, and so can own and be owned. Events are no part of anything."""
    answers = [snapshot.probe(ListTypes(root=root)) for root in ("/api", "/apis")]
    if any(answer.gap not in (None, Gap.NOT_FETCHED) for answer in answers):
        return [*_USUAL_CHILDREN, *map(defined_kind, snapshot.list(CRD))]
    entries = (entry for answer in answers for entry in answer if {"list", "delete"} <= set(entry.texts("verbs")))
    kinds = (as_declared(Kind(*entry["type"])) for entry in entries)
    return snapshot.derived(listable_kinds, answers, lambda: [kind for kind in kinds if kind.name != EVENT.name])


def _types_named(snapshot: Snapshot, word: str) -> list[Kind]:
    def answering(types: dict[Kind, list[str]]) -> list[Kind]:
        return [kind for kind, short in types.items() if _answers_to(kind, short, word.lower())]

    if not (found := answering(_SHORT_NAMES)[:1] or answering(served_types(snapshot))):
        raise NotFound(
            f'the cluster serves no type "{word}"', fix=f"To list them: {snapshot.origin.kubectl('api-resources')}"
        )
    return [kind for kind in found if not kind.group] or found  # as in kubectl, pods are never metrics


def _answers_to(kind: Kind, short_names: list[str], word: str) -> bool:
    name, _, qualifier = word.partition(".")
    groups = (qualifier, re.sub(r"^v\d\w*\.", "", qualifier))
    is_of_group = not qualifier or any(f"{kind.group}.".startswith(f"{group}.") for group in groups)
    return is_of_group and name in (kind.plural, kind.name.lower(), *short_names)


def split_target(target: str) -> tuple[str, str]:
    word, _, name = target.partition("/")
    if not (word and name) or "/" in name:
        raise InvalidRequest(f'"{target}" is not TYPE/NAME, such as certificate/web')
    return word, name


def find_target(snapshot: Snapshot, target: str, namespace: str) -> tuple[Kind, Listing]:
    """Of several types with one name, it is the only one that has such an object."""
    word, name = split_target(target)
    found = {
        kind: snapshot.list(kind, namespace, name=name, metadata_only=kind == SECRET, with_managers=True)
        for kind in (as_stored(snapshot, kind) for kind in _types_named(snapshot, word))
    }
    kinds = [kind for kind, listing in found.items() if not listing.absent] or list(found)
    if len(kinds) > 1:
        raise Error(
            f'"{word}" is a type of several API groups',
            fix=f"Choose from {', '.join(sorted(kind.resource for kind in kinds))}.",
        )
    return kinds[0], found[kinds[0]]


def as_stored(snapshot: Snapshot, kind: Kind) -> Kind:
    """In the version that needs no conversion."""
    crd = Obj() if is_built_in(kind.group) else snapshot.list(CRD, name=kind.resource).first
    return defined_kind(crd) if crd else kind


def served_kind(snapshot: Snapshot, item: Obj) -> Kind | None:
    found = snapshot.probe(Discover(api=item.text("apiVersion")))
    if found.gap in (Gap.NOT_IN_DUMP, Gap.SKIPPED):
        group = item.text("apiVersion").rpartition("/")[0]
        known = (*_USUAL_CHILDREN, VOLUME, *served_types(snapshot))
        return next((kind for kind in known if (kind.group, kind.name) == (group, item.kind)), None)
    if found.gap not in (None, Gap.NOT_FETCHED):
        raise Error(f"the server cannot say what {item.text('apiVersion')} holds: {found.error}", fix="Try again.")
    for resource in found.first.parts("resources"):
        if resource.kind == item.kind and "/" not in resource.text("name"):
            is_namespaced = resource.get("namespaced") is True
            return as_declared(Kind(item.text("apiVersion"), item.kind, resource.text("name"), is_namespaced))
    return None
