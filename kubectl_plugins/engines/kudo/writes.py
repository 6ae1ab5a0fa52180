"""Carries out a checked install, and learns which run it started."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.kudo import causes, findings, runs
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, OPERATOR, OPERATOR_LABEL, OPERATOR_VERSION
from kubectl_plugins.engines.kudo.change import InstanceChange, VersionChange
from kubectl_plugins.engines.kudo.checks import Intent, instance_name
from kubectl_plugins.engines.kudo.packages import Package
from kubectl_plugins.engines.kudo.runs import Run
from kubectl_plugins.errors import ApiError, Error
from kubectl_plugins.files import parse_document
from kubectl_plugins.plans.causes import WRITE_DENIED, Refused, listed
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.requests import InstallRequest


def write(intent: Intent, request: InstallRequest, writer: Writer) -> Change:
    package, namespace, before = intent.package, request.namespace, intent.instance
    if intent.create_namespace:
        writer.create(NAMESPACE, {"metadata": _namespace_metadata(package) | {"name": namespace}})
    for kind, each in intent.missing:
        name, spec = (each.name, each.operator) if kind == OPERATOR else (each.full_name, each.spec)
        note = "" if kind == OPERATOR else f"from {each.source}"
        writer.create(kind, {"metadata": {"name": name, "namespace": namespace}, "spec": spec}, note)
    if request.skip_instance:
        subject = Ref(OPERATOR_VERSION.name, package.full_name, namespace)
        skipped = causes.INSTANCE_SKIPPED.at(subject, "no Instance is made, so nothing new runs")
        warnings = (*intent.warnings, skipped)
        return VersionChange(
            name=subject.name, namespace=namespace, engine=NAME, version=package.version, warnings=warnings
        )
    after = _write_instance(intent, request, writer)
    earlier = runs.known_uids(before)
    run = runs.scheduled(after)
    if intent.plan and not (run and run.uid not in earlier):
        run = runs.first_new(after, intent.plan, earlier) or Run(intent.plan, "")
    return InstanceChange(
        name=after.name,
        namespace=namespace,
        engine=NAME,
        warnings=(*intent.warnings, *([] if intent.plan else [_no_plan_started(after, run)])),
        uid=after.uid,
        resource_version=after.resource_version,
        written_at=time.time(),
        version=package.version,
        run=run,
        earlier=earlier,
    )


def _write_instance(intent: Intent, request: InstallRequest, writer: Writer) -> Obj:
    if intent.instance and not (intent.plan or intent.changes):
        return intent.instance
    if writer.dry_run == "server" and (OPERATOR_VERSION, intent.package) in intent.missing:
        # The webhook would look for an OperatorVersion that the dry run never stored.
        offline = Writer(writer.cluster, dry_run="client")
        result = _write_instance(intent, request, offline)
        writer.writes += offline.writes
        return result
    name = instance_name(request, intent.package.name)
    metadata = {"name": name, "namespace": request.namespace, "labels": {OPERATOR_LABEL: intent.package.name}}
    spec: dict[str, Any] = {"parameters": dict(intent.changes)} if intent.changes else {}
    if intent.upgrading or not intent.instance:
        spec = {"operatorVersion": {"name": intent.package.full_name}, **spec}
    with _explaining_the_webhook(writer, Obj(kind=INSTANCE.name, metadata=metadata)):
        if not intent.instance:
            return writer.create(INSTANCE, {"metadata": metadata, "spec": spec})
        if request.plan:
            # Another uid restarts a plan that is running. The webhook replaces it with its own.
            spec["planExecution"] = {"planName": request.plan, "uid": str(uuid.uuid4())}
        return _update(intent, spec, writer)


def _update(intent: Intent, spec: dict[str, Any], writer: Writer) -> Obj:
    before, earlier = intent.instance, runs.known_uids(intent.instance)
    if intent.plan and writer.dry_run != "client":
        # With no webhook the change would be stored and never carried out, and then read as done for ever.
        tried = runs.scheduled(Writer(writer.cluster, dry_run="server").patch(INSTANCE, before, {"spec": spec}))
        if not tried or tried.uid in {*earlier, Obj(spec).text("planExecution.uid")}:
            raise Refused(findings.webhook_missing(writer.cluster.origin, before, "this change would start no plan"))
    notes = [f"version {intent.package.version}"] * intent.upgrading + [listed(intent.changes)]
    note = "; ".join(filter(None, [*notes, intent.plan and f"starts plan {intent.plan}"]))
    try:
        return writer.patch(INSTANCE, before, {"spec": spec}, note)
    except ApiError as error:
        if not (error.status == 409 and error.repeated and "planExecution" in spec):
            raise
        # The answer to a trigger was lost, and the webhook has replaced its uid. A backup must not run twice.
        now = writer.cluster.get(INSTANCE, before.name, before.namespace)
        if now.uid != before.uid or not (runs.first_new(now, intent.plan, earlier) or _has_just_ended(before, now)):
            raise
        return writer.record("configured", INSTANCE, now, note)


def _has_just_ended(before: Obj, now: Obj) -> bool:
    """The spec has changed and is idle again, so a run came and went, whose result is yet to be recorded."""
    return not runs.scheduled(now) and now.number("metadata.generation") > before.number("metadata.generation") + 1


@contextmanager
def _explaining_the_webhook(writer: Writer, instance: Obj) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if "failed calling webhook" in error.message and "kudo" in error.message:
            consequence = f"Instance {instance.name} cannot be written"
            finding = findings.webhook_missing(writer.cluster.origin, instance, consequence, error.message)
            raise Refused(finding) from error
        if "denied the request" in error.message:
            message = f"an admission webhook refuses Instance {instance.name}"
            raise Refused(WRITE_DENIED.at(instance, message, evidence=error.message)) from error
        raise


def _no_plan_started(instance: Obj, running: Run | None) -> Finding:
    why = f"plan {running.plan}, which was running already" if running else "the plan that ran last"
    return causes.NO_PLAN_STARTED.at(instance, f"this starts no plan, so the verdict is that of {why}")


def _namespace_metadata(package: Package) -> dict[str, Any]:
    if not (name := package.operator.text("namespaceManifest")):
        return {}
    template = package.spec.table("templates").get(name)
    if template is None or "{{" in template:
        cause = "is not among its templates" if template is None else "is a Go template, which only KUDO can render"
        fix = "Create the namespace yourself, as the package describes it, and leave --create-namespace out."
        raise Error(f"the namespaceManifest {name} of {package.name} {cause}", fix=fix)
    manifest = Obj(document if isinstance(document := parse_document(template, name), dict) else {})
    return {key: table for key in ("labels", "annotations") if (table := manifest.table(f"metadata.{key}"))}
