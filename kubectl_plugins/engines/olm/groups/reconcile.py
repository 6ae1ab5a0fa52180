"""Any edit of an object makes OLM look at it again, instead of at its next resync."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.plan import Edit, PlannedWrite, effects_of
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


def request_reconcile(item: Obj) -> Edit:
    """Of a group or a CSV, however OLM has edited it since it was read."""
    return Edit(CSV if item.kind == CSV.name else OPERATOR_GROUP, item, _mark, "to have OLM reconcile it")


@dataclass(frozen=True, eq=False)
class ReconcileCopies(PlannedWrite):
    """It only saves time, so a copy that we may not edit, or that has changed or gone, is left to OLM."""

    copies: Sequence[Obj]
    tried: set[str]  # it adds their uids

    @property
    def effects(self) -> Sequence[Effect]:
        return [effect for copy in self.copies for effect in effects_of(request_reconcile(copy))]

    def apply(self, writer: Writer) -> Obj:
        def touch(copy: Obj) -> bool:
            try:
                return bool(writer.aside().patch(CSV, copy, _mark(copy)))
            except ApiError as error:
                if error.status not in (403, 404, 409):
                    raise
                return False

        self.tried.update(copy.uid for copy in self.copies)
        if not (touched := sum(in_parallel(touch, self.copies))):
            return Obj()
        note = f"to have OLM reconcile {counted(touched, 'stale copied CSV')}"
        return writer.record("configured", CSV, self.copies[0], note)
