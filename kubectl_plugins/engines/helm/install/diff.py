"""What a chart would change in a release. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.api import KEEP
from kubectl_plugins.engines.helm.record import identity, objects_in
from kubectl_plugins.engines.helm.updates import live_object
from kubectl_plugins.model.codes import CANNOT_PREVIEW, NOTHING_PENDING
from kubectl_plugins.model.diff import Diff, Difference, Fate
from kubectl_plugins.ownership.marks import is_hook
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import object_difference, preview_objects
from kubectl_plugins.upgrades.preview import Preview

_VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version")


def objects_of(release: Obj) -> list[Obj]:
    """Its hooks too, since those can hold permissions of their own."""
    texts = [release.text("manifest"), *(hook.text("manifest") for hook in release.parts("hooks"))]
    return [item for text in texts for item in objects_in(text, "the rendered chart")]


def diff_release(
    preview: Preview,
    versions: tuple[str, str],
    old: list[Obj],
    new: list[Obj] | None,
    crds: Sequence[Obj],
    kept: Collection[str] = (),
) -> Diff:
    """`new` is None if the chart cannot be rendered yet, and `crds` are those of crds/ that we would apply.

    `kept` are the uids of objects that we would mark to stay.
    """
    preview.warn_if_older(preview.subject, "the chart", *versions)
    earlier = [item for item in old if item.kind == CRD.name]
    for crd in (*crds, *(item for item in new or () if item.kind == CRD.name and item not in earlier)):
        preview_crd(preview, crd, owner=preview.subject.name if old else "", is_validated=False)
    if new is None:
        message = "the chart cannot be rendered before its CRDs are there, so only those were compared"
        preview.found(CANNOT_PREVIEW.at(preview.subject, message))
    else:
        preview_objects(preview, old, new)
        preview.differences += _differences(preview, old, new, kept)
    if not (is_pending := bool(preview.differences or preview.findings or versions[0] != versions[1])):
        preview.found(NOTHING_PENDING.at(preview.subject, "the release is as asked already"))
    return preview.diff(*versions, is_pending=is_pending)


def _differences(preview: Preview, old: list[Obj], new: list[Obj], kept: Collection[str]) -> Iterator[Difference]:
    """A CRD's fields are compared with its resources, and have lines of their own."""
    namespace = preview.subject.namespace
    before, after = ({identity(item, namespace): _without_version(item) for item in items} for items in (old, new))
    for key, item in after.items():
        if item != before.get(key):
            difference = object_difference(before.get(key, Obj()), item)
            yield replace(difference, fields=()) if item.kind == CRD.name else difference
    for key, item in before.items():
        if key not in after:
            effect = Fate.STAYS if _stays(preview, item, kept) else Fate.DELETED
            yield Difference("object", "removed", f"{item.kind} {item.name}", effect=effect)


def _without_version(item: Obj) -> Obj:
    """Charts put these labels on every object."""
    labels = {key: value for key, value in item.labels.items() if key not in _VERSION_LABELS}
    return Obj(item, metadata={**item.part("metadata"), "labels": labels})


def _stays(preview: Preview, item: Obj, kept: Collection[str]) -> bool:
    """An upgrade goes by the mark on the live object, and forgets a hook that the chart no longer has."""
    if is_hook(item):
        return True
    found = live_object(preview.snapshot, item, preview.subject.namespace)
    live = (found and found[1].first) or item
    return live.annotations.get(KEEP) == "keep" or live.uid in kept
