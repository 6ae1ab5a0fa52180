"""What comes before an upgrade of ours: refuse one that is sure to fail, and save what it would drop."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.model.codes import CANNOT_CHECK, FIELDS_DROPPED, Refused, as_warning
from kubectl_plugins.model.diff import Diff
from kubectl_plugins.model.report import Finding, Severity, State
from kubectl_plugins.model.wording import listed


def safeguard(cluster: Cluster, diff: Diff, *, is_dry_run: bool = False, even_passing: bool = True) -> list[Finding]:
    """Returns the warnings to show."""
    diff.refuse_failures(even_passing=even_passing)
    warnings = [each for each in diff.findings if each.severity is not Severity.INFO and not each.retried]
    if not diff.version:  # a first install has nothing to lose by what we may not see
        warnings = [each for each in warnings if each.state is not State.UNKNOWN]
    losing = [each for each in diff.affected if each.code == FIELDS_DROPPED.code]
    if not losing:
        return [as_warning(each) for each in warnings]
    fields = listed(sorted({path for each in losing for path in each.fields}), 4)
    saved = "they would be saved first" if is_dry_run else f"they are saved in {_save(cluster, diff)}"
    return [
        as_warning(
            replace(each, message=f"{each.message} ({fields}); {saved}") if each.code == FIELDS_DROPPED.code else each
        )
        for each in warnings
    ]


def _save(cluster: Cluster, diff: Diff) -> str:
    from kubectl_plugins.cluster.backups import Backup

    losing = [each for each in diff.affected if each.code == FIELDS_DROPPED.code]
    found = gather(cluster, lambda seen: [seen.list(e.kind, e.object.namespace, name=e.object.name) for e in losing])
    if gap := next((each.gap for each in found if each.gap), None):
        message = f"the resources that would lose fields cannot be saved ({gap.value})"
        raise Refused(CANNOT_CHECK.at(losing[0].object, message, advice="Try again."))
    backup = Backup(None, f"{diff.name}-{diff.namespace}")
    backup.save([item for each in found for item in each])
    return str(backup.path)
