"""What a chart would change in a release. Pure."""

from __future__ import annotations

import json
from collections.abc import Sequence

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.record import objects_in
from kubectl_plugins.model.codes import CANNOT_PREVIEW, NOTHING_PENDING
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import preview_objects
from kubectl_plugins.upgrades.preview import Preview, compare


def objects_of(release: Obj) -> list[Obj]:
    """Its hooks too, since those can hold permissions of their own."""
    texts = [release.text("manifest"), *(hook.text("manifest") for hook in release.parts("hooks"))]
    return [item for text in texts for item in objects_in(text, "the rendered chart")]


def diff_release(
    preview: Preview, versions: tuple[str, str], old: list[Obj], new: list[Obj] | None, crds: Sequence[Obj]
) -> Diff:
    """`new` is None if the chart cannot be rendered yet, and `crds` are those of crds/ that we would apply."""
    earlier = [item for item in old if item.kind == CRD.name]
    for crd in (*crds, *(item for item in new or () if item.kind == CRD.name and item not in earlier)):
        preview_crd(preview, crd, owner=preview.subject.name * bool(old), is_validated=False)
    if new is None:
        message = "the chart cannot be rendered before its CRDs are there, so only those were compared"
        preview.found(CANNOT_PREVIEW.at(preview.subject, message))
    else:
        preview_objects(preview, old, new)
        preview.differences += compare("object", _contents(old), _contents(new), secretly=True)
    if not (is_pending := bool(preview.differences or preview.findings or versions[0] != versions[1])):
        preview.found(NOTHING_PENDING.at(preview.subject, "the release is as asked already"))
    return preview.diff(*versions, is_pending=is_pending)


def _contents(objects: list[Obj]) -> dict[str, str]:
    """Without labels, which name the chart's version on every object."""
    return {
        f"{item.kind} {item.name}": json.dumps(item | {"metadata": item.annotations}, default=str) for item in objects
    }
