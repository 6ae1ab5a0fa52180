"""Which finalizers are an operator's to run."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.objects import Obj

_BUILT_IN = re.compile(
    r"foregroundDeletion|orphan|kubernetes|customresourcecleanup\.apiextensions\.k8s\.io"
    r"|((batch|service|resource)\.)?kubernetes\.io/.*|networking\.k8s\.io/.*"
)


def operator_finalizers(item: Obj) -> list[str]:
    return [name for name in item.texts("metadata.finalizers") if not _BUILT_IN.fullmatch(name)]
