"""Why a step of an InstallPlan fails, by OLM's words for it."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from kubectl_plugins.cluster.crds import NO_CONVERSION, guessed_plural, is_built_in, storage_version
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.engines.olm.status.remedies import provider_of
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.admission import refusal_in
from kubectl_plugins.health.operators.watches import is_served
from kubectl_plugins.health.operators.webhooks import conversion_webhook
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand
from kubectl_plugins.upgrades.stored_versions import stored_version_cure

_NOT_SERVED = re.compile(r"api-server resource not found .*?GroupVersionKind (\S*)/(\w+), Kind=(\w+)")
_DROPS_VERSION = re.compile(r'risk of data loss updating "([a-z0-9.-]+)": new CRD removes version (\w+)')
_CRD_NAME = re.compile(r"""new CRD's schema for "([a-z0-9.-]+)""")


class StepFailure(NamedTuple):
    why: str
    advice: str
    fix: ShellCommand = NO_COMMAND
    is_curable: bool = True  # so that the same plan can run again


def explain_step(assessment: Assessment, install: Install, error: str) -> StepFailure | None:
    if unserved := _NOT_SERVED.search(error):
        return _not_served(assessment, install, *unserved.groups())
    if dropped := _DROPS_VERSION.search(error):
        return _drops_stored_version(assessment, install, *dropped.groups())
    if crd := _CRD_NAME.search(error):
        if "conversion webhook" in error:
            return _conversion_is_down(assessment, install, crd[1])
        return StepFailure("an existing resource doesn't fit the new schema", "Correct that resource")
    if refusal := refusal_in(assessment.origin, install.namespace, error):
        return StepFailure(f"{refusal.by} refuses one of its objects", refusal.advice)
    return None


def _conversion_is_down(assessment: Assessment, install: Install, crd_name: str) -> StepFailure:
    why = f"the conversion webhook of CRD {crd_name} is down, so OLM cannot read its resources"
    webhook = conversion_webhook(assessment.snapshot.list(CRD, name=crd_name).first)
    is_upgrade = bool(install.installed and install.upcoming)
    if is_upgrade or not (webhook and webhook.endpoint.name and webhook.endpoint.service(assessment).absent):
        return StepFailure(why, "Get the installed version's webhook to answer")
    advice = (
        f"It is a leftover: Service {webhook.endpoint.namespace}/{webhook.endpoint.name} is gone. "
        "Without it, a write in another version can drop fields, so save the resources. Turn the conversion off"
    )
    return StepFailure(
        why,
        advice,
        assessment.origin.kubectl("patch", "crd", crd_name, "--type=merge", "-p", json.dumps(NO_CONVERSION)),
    )


def _not_served(assessment: Assessment, install: Install, group: str, version: str, kind: str) -> StepFailure:
    if is_built_in(group):
        why = f"the bundle uses {kind} {group}/{version}, which this Kubernetes doesn't serve".replace(" /", " ")
        advice = "Remove this install, then choose a version that is made for this Kubernetes"
        return StepFailure(why, advice, _uninstall(assessment, install), is_curable=False)
    crd = f"{guessed_plural(kind)}.{group}"
    if is_served(assessment, f"{group}/{version}", kind):
        return StepFailure(f"CRD {crd} was missing for the bundle's {kind}", "Leave it in place now that it is there")
    why = f"the bundle has a {kind}, and this cluster lacks the CRD {crd} ({version})"
    package, fix = provider_of(assessment.snapshot, install.namespace, group, kind)
    if package:
        return StepFailure(why, f"Install package {package}, which provides it", fix)
    if group.endswith(".openshift.io"):
        advice = "Only OpenShift has that. Remove this install, then choose a build for plain Kubernetes"
        return StepFailure(why, advice, _uninstall(assessment, install), is_curable=False)
    return StepFailure(why, "No catalog in sight provides it. Install that CRD from its own project")


def _drops_stored_version(assessment: Assessment, install: Install, name: str, version: str) -> StepFailure:
    crd = assessment.snapshot.list(CRD, name=name).first
    why = f"it drops {version} of CRD {name}, which is a stored version"
    owner = install.package if install.installed else name
    cure = stored_version_cure(assessment.origin, crd, [version], owner, install.namespace)
    return StepFailure(why, *cure, is_curable=storage_version(crd) != version)


def _uninstall(assessment: Assessment, install: Install) -> ShellCommand:
    return assessment.origin.plugin("op-uninstall", install.package, namespace=install.namespace)
