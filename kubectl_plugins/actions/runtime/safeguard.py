"""What comes before an upgrade of ours: refuse one that is sure to fail, and save what it would drop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.runtime.saving import Backups
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.model.codes import CANNOT_CHECK, FIELDS_DROPPED, Refused, as_warning
from kubectl_plugins.model.diff import Affected
from kubectl_plugins.model.plan import Safeguard
from kubectl_plugins.model.report import Finding, Severity, State
from kubectl_plugins.model.wording import listed


def safeguard(writer: Writer, step: Safeguard, backups: Backups) -> list[Finding]:
    """Returns the warnings to show."""
    diff = step.diff
    diff.refuse_failures(even_passing=step.even_passing)
    losing = [affected for affected in diff.affected if affected.code == FIELDS_DROPPED.code]
    saved = "they would be saved first"
    if losing and writer.dry_run == "none":
        path = backups.save_apart(_read(writer.cluster, losing), f"{diff.name}-{diff.namespace}")
        saved = f"they are saved in {path}"
    fields = listed(sorted({path for affected in losing for path in affected.fields}), 4)
    warnings = []
    for finding in diff.findings:
        is_moot = finding.state is State.UNKNOWN and not diff.version  # a first install has nothing to lose
        if finding.code == FIELDS_DROPPED.code:
            finding = replace(finding, message=f"{finding.message} ({fields}); {saved}")
        if not (finding.severity is Severity.INFO or finding.retried or is_moot):
            warnings.append(as_warning(finding))
    return warnings


def _read(cluster: Cluster, losing: Sequence[Affected]) -> list[Obj]:
    queries = [Query(affected.kind, affected.object.namespace or None, affected.object.name) for affected in losing]
    listings = gather(cluster, lambda snapshot: [snapshot.read(query) for query in queries])
    if gap := next((listing.gap for listing in listings if listing.gap), None):
        message = f"the resources that would lose fields cannot be saved ({gap.value})"
        raise Refused(CANNOT_CHECK.at(losing[0].object, message, advice="Try again."))
    return [resource for listing in listings for resource in listing]
