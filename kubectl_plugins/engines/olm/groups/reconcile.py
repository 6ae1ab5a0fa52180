"""Any edit of an object makes OLM look at it again, instead of at its next resync."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer, despite_conflicts
from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.errors import ApiError

RECONCILE_REQUESTED_AT = "kubectl-op/woken-at"


def _mark(item: Obj) -> dict[str, Any]:
    # On a CSV it has to be a label: its annotations go into the pod template, and would restart the operator.
    return {
        "metadata": {
            "labels" if item.kind == CSV.name else "annotations": {RECONCILE_REQUESTED_AT: f"{time.time():.3f}"}
        }
    }


def request_reconcile(writer: Writer, item: Obj) -> None:
    """A group or a CSV, however OLM has edited it since it was read."""
    kind = CSV if item.kind == CSV.name else OPERATOR_GROUP

    def touch() -> None:
        if (current := writer.cluster.get(kind, item.name, item.namespace)).uid == item.uid:
            writer.patch(kind, current, _mark(item), "to have OLM reconcile it")

    despite_conflicts(touch)


def reconcile_copies(writer: Writer, copies: Sequence[Obj]) -> None:
    """It only saves time, so a copy that we may not edit, or that has changed or gone, is left to OLM."""

    def touch(copy: Obj) -> bool:
        try:
            return bool(Writer(writer.cluster).patch(CSV, copy, _mark(copy)))
        except ApiError as error:
            if error.status not in (403, 404, 409):
                raise
            return False

    if touched := sum(in_parallel(touch, copies)):
        writer.record(
            "configured", CSV, Obj(copies[0]), f"to have OLM reconcile {counted(touched, 'stale copied CSV')}"
        )
