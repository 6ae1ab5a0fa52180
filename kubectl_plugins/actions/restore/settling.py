"""Whether the cluster has what a backup has. Pure."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import SECRET, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import NOT_RESTORED
from kubectl_plugins.model.finding import Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import controllers_of
from kubectl_plugins.support.quoting import ShellCommand

Expected = Sequence[tuple[Kind, Obj]]  # Secrets, ConfigMaps, claims and resources, as they were saved
_MADE_ANEW = rb"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\s*|\b(\d{1,3}\.){3}\d{1,3}\b(:\d+)?\s*"


@dataclass(frozen=True, kw_only=True)
class Restored(Change):
    left_alone: Sequence[str] = ()  # each with why
    expected: Expected = field(default=(), repr=False)
    has_an_operator: bool = False

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now, Detail.BRIEF)
        untouched, unbound = [], []
        for kind, saved in self.expected:
            found = assessment.snapshot.list(kind, saved.namespace)
            if not assessment.need(found, kind.name, saved.namespace):
                continue
            live, title = found.named(saved.name), f"{kind.name} {saved.name}"
            if difference := _difference(kind, saved, live):
                advice = "Its operator replaces it. Stop the operator, restore again, and see what it expects."
                assessment.found(NOT_RESTORED.at(saved, f"{title} {difference}", advice=advice))
            elif kind == VOLUME_CLAIM and saved.text("status.phase") == "Bound" != live.text("status.phase"):
                unbound.append(f"{title} to be bound")
            elif self.has_an_operator and not is_built_in(kind.group) and saved.get("status"):
                untouched += [] if live.get("status") else [f"the operator to report on {title}"]
        subject, waiting = Ref("Backup", ""), listed([*unbound, *untouched], 3)
        state = State.PROGRESSING if waiting else State.READY
        assessment.step(subject, state, f"waiting for {waiting}" if waiting else "compared with the cluster")
        return assessment.report(self.name, self.namespace, self.engine)

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-uninstall", "--restore")


def has_an_operator(snapshot: Snapshot, expected: Expected) -> bool:
    crds = {kind.resource for kind, _ in expected if not is_built_in(kind.group)}
    found = [controllers_of(snapshot, engines(), name) for name in sorted(crds)]
    return any(controllers.users or not controllers.is_complete for controllers in found)


def _difference(kind: Kind, saved: Obj, live: Obj) -> str:
    """What it has gained is none."""
    if not live or live.deleting:
        return "has been deleted again"
    if kind == VOLUME_CLAIM:
        volume = saved.text("spec.volumeName")
        is_lost = volume and (live.text("spec.volumeName") != volume or live.text("status.phase") == "Lost")
        return f"is not bound to volume {volume}" if is_lost else ""
    paths = [
        f"{part}.{key}"
        for part in ("data", "binaryData", "spec")
        for key, value in saved.part(part).items()
        if not contains(live.part(part).get(key), value)
        if part != "data" or _lasting(kind, value) != _lasting(kind, live.part(part).get(key))
    ]
    return f"differs from the backup in {listed(paths, 3)}" if paths else ""


def _lasting(kind: Kind, value: object) -> bytes | None:
    """Without what has to be new: Pods' addresses, and certificates, which name those. Keys have to stay."""
    if not isinstance(value, str):
        return None
    return re.sub(_MADE_ANEW, b"", base64.b64decode(value) if kind == SECRET else value.encode(errors="replace"))
