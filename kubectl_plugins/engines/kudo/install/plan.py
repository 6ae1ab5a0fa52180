"""The writes of a checked install, and which run they started."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.kudo import codes, runs
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, OPERATOR, OPERATOR_LABEL, OPERATOR_VERSION
from kubectl_plugins.engines.kudo.install.change import InstanceChange, VersionChange
from kubectl_plugins.engines.kudo.install.checks import Intent, instance_name
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.engines.kudo.packages.package import KudoPackage
from kubectl_plugins.engines.kudo.runs import Run
from kubectl_plugins.engines.kudo.status import findings
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import WRITE_DENIED, Refused
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.errors import ApiError, Error
from kubectl_plugins.support.files import parse_document


def plan_install(intent: Intent, options: KudoOptions, now: Callable[[], float]) -> Installation:
    package, namespace, writes = intent.package, options.namespace, []
    if intent.create_namespace:
        writes.append(Create(NAMESPACE, {"metadata": _namespace_metadata(package) | {"name": namespace}}))
    for kind, missing in intent.missing:
        name, spec = (missing.name, missing.operator) if kind == OPERATOR else (missing.full_name, missing.spec)
        note = "" if kind == OPERATOR else f"from {missing.source}"
        writes.append(Create(kind, {"metadata": {"name": name, "namespace": namespace}, "spec": spec}, note))
    if options.skip_instance:
        stored = Obj(metadata={"name": package.full_name, "namespace": namespace})
        main = Patch(OPERATOR_VERSION, stored, {})
        return _VersionPlan(setup=writes, main=main, warnings=intent.warnings, version=package.version)
    return _InstancePlan(
        setup=writes, main=_instance_write(intent, options), warnings=intent.warnings, intent=intent, now=now
    )


def _instance_write(intent: Intent, options: KudoOptions) -> Create | Patch:
    spec: dict[str, Any] = {"parameters": dict(intent.changes)} if intent.changes else {}
    if intent.upgrading or not intent.instance:
        spec = {"operatorVersion": {"name": intent.package.full_name}, **spec}
    if not intent.instance:
        name = instance_name(options, intent.package.name)
        metadata = {"name": name, "namespace": options.namespace, "labels": {OPERATOR_LABEL: intent.package.name}}
        return Create(INSTANCE, {"metadata": metadata, "spec": spec})
    if options.plan:
        # Another uid restarts a plan that is running. The webhook replaces it with its own.
        spec["planExecution"] = {"planName": options.plan, "uid": str(uuid.uuid4())}
    changes = [f"version {intent.package.version}"] if intent.upgrading else []
    changes.append(listed(intent.changes))
    note = "; ".join(filter(None, [*changes, intent.plan and f"starts plan {intent.plan}"]))
    return Patch(INSTANCE, intent.instance, {"spec": spec} if intent.plan or intent.changes else {}, note)


@dataclass(frozen=True, kw_only=True)
class _VersionPlan(Installation):
    version: str

    def change(self, written: Obj) -> Change:
        subject = Ref(OPERATOR_VERSION.name, written.name, written.namespace)
        skipped = codes.INSTANCE_SKIPPED.at(subject, "no Instance is made, so nothing new runs")
        return VersionChange(
            name=subject.name, namespace=subject.namespace, engine=NAME, version=self.version, warnings=(skipped,)
        )


@dataclass(frozen=True, kw_only=True)
class _InstancePlan(Installation):
    main: Create | Patch
    intent: Intent
    now: Callable[[], float]

    @property
    def last_step(self) -> PlannedWrite:
        return _InstanceWrite(self.main, self.intent)

    def change(self, written: Obj) -> Change:
        plan, earlier = self.intent.plan, runs.known_uids(self.intent.instance)
        run = runs.scheduled(written)
        if plan and not (run and run.uid not in earlier):
            run = runs.first_new(written, plan, earlier) or Run(plan, "")
        return InstanceChange(
            name=written.name,
            namespace=written.namespace,
            engine=NAME,
            warnings=() if plan else (_no_plan_started(written, run),),
            uid=written.uid,
            resource_version=written.resource_version,
            written_at=self.now(),
            version=self.intent.package.version,
            run=run,
            earlier=earlier,
        )


@dataclass(frozen=True, eq=False)
class _InstanceWrite(PlannedWrite):
    main: Create | Patch
    intent: Intent

    @property
    def effects(self) -> Sequence[Effect]:
        return self.main.effects

    def apply(self, writer: Writer) -> Obj:
        main, intent = self.main, self.intent
        if writer.dry_run == "server" and (OPERATOR_VERSION, intent.package) in intent.missing:
            # The webhook would look for an OperatorVersion that the dry run never stored.
            result = main.apply(offline := writer.aside("client"))
            writer.writes += offline.writes
            return result
        if isinstance(main, Create):
            with _explaining_the_webhook(writer, Obj(main.body, kind=INSTANCE.name)):
                return main.apply(writer)
        with _explaining_the_webhook(writer, main.current):
            return _update(main, intent.plan, writer)


def _update(write: Patch, plan: str, writer: Writer) -> Obj:
    before = write.current
    earlier = runs.known_uids(write.current)
    trigger = Obj(write.patch).part("spec.planExecution")
    if plan and writer.dry_run != "client":
        # With no webhook the change would be stored and never carried out, and then read as done for ever.
        tried = runs.scheduled(write.apply(writer.aside("server")))
        if not tried or tried.uid in {*earlier, trigger.text("uid")}:
            raise Refused(findings.webhook_missing(writer.cluster.origin, before, "this change would start no plan"))
    try:
        return write.apply(writer)
    except ApiError as error:
        if not (error.status == 409 and error.repeated and trigger):
            raise
        # The answer to a trigger was lost, and the webhook has replaced its uid. A backup must not run twice.
        now = writer.cluster.get(INSTANCE, before.name, before.namespace)
        if now.uid != before.uid or not (runs.first_new(now, plan, earlier) or _has_just_ended(before, now)):
            raise
        return writer.record("configured", INSTANCE, now, write.note)


def _has_just_ended(before: Obj, now: Obj) -> bool:
    """The spec has changed and is idle again, so a run came and went, whose result is yet to be recorded."""
    return not runs.scheduled(now) and now.number("metadata.generation") > before.number("metadata.generation") + 1


@contextmanager
def _explaining_the_webhook(writer: Writer, instance: Obj) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        failure = classify(error.message)
        if failure.reason is Reason.WEBHOOK_FAILED and failure.by.endswith(INSTANCE.group):
            consequence = f"Instance {instance.name} cannot be written"
            finding = findings.webhook_missing(writer.cluster.origin, instance, consequence, error.message)
            raise Refused(finding) from error
        if failure.reason is Reason.WEBHOOK_DENIED:
            message = f"an admission webhook refuses Instance {instance.name}"
            raise Refused(WRITE_DENIED.at(instance, message, evidence=error.message)) from error
        raise


def _no_plan_started(instance: Obj, running: Run | None) -> Finding:
    why = f"plan {running.plan}, which was running already" if running else "the plan that ran last"
    return codes.NO_PLAN_STARTED.at(instance, f"this starts no plan, so the verdict is that of {why}")


def _namespace_metadata(package: KudoPackage) -> dict[str, Any]:
    if not (name := package.operator.text("namespaceManifest")):
        return {}
    template = package.spec.table("templates").get(name)
    if template is None or "{{" in template:
        cause = "is not among its templates" if template is None else "is a Go template, which only KUDO can render"
        fix = "Create the namespace yourself, as the package describes it, and leave --create-namespace out."
        raise Error(f"the namespaceManifest {name} of {package.name} {cause}", fix=fix)
    manifest = Obj(document if isinstance(document := parse_document(template, name), dict) else {})
    return {key: table for key in ("labels", "annotations") if (table := manifest.table(f"metadata.{key}"))}
