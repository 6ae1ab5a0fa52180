"""OLM v1 has no plan to read, so all that an extension has is at risk once its source changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, selects
from kubectl_plugins.model.effects import AtRisk, Effect, unseen_in, written


def reactions(snapshot: Snapshot, effects: Sequence[Effect]) -> Iterator[Effect]:
    for kind, before, after in written(effects):
        if kind not in (EXTENSION, CATALOG) or before.at("spec.source") == after.at("spec.source"):
            continue
        moved = [before]
        if kind == CATALOG:
            yield from unseen_in(extensions := snapshot.list(EXTENSION), EXTENSION)
            moved = [each for each in extensions if _follows(each, after)]
        yield from (AtRisk(EXTENSION, extension, may_go=True) for extension in moved if extension)


def _follows(extension: Obj, catalog: Obj) -> bool:
    is_pinned = extension.text("spec.source.catalog.version") == extension.text("status.install.bundle.version") != ""
    return selects(extension, catalog) and not is_pinned
