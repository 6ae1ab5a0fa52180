"""Whether an operator's admission and conversion webhooks answer."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.cluster.crds import defined_kind, group_of
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import CRD, MUTATING_WEBHOOKS, NAMESPACE, SERVICE, VALIDATING_WEBHOOKS, Kind
from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.probes import CallService, DryRunCreate
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import SCALED_TO_ZERO, WEBHOOK_UNAVAILABLE
from kubectl_plugins.health.operators.endpoints import (
    Endpoint,
    Fault,
    Trouble,
    declared_ports,
    trouble_in_ca_bundle,
    trouble_in_call,
)
from kubectl_plugins.health.operators.parts import Parts, allowing_for_start
from kubectl_plugins.health.operators.remedies import restart_command, scale_up
from kubectl_plugins.health.operators.samples import sample_of
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.effects import Deletion, FixEffects
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.ownership.rbac import Account, Permission, account_of
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_MOST_DRY_RUNS = 16
# A conversion also fails when the webhook answers with an error.
_NOT_REACHED = re.compile(r'Post "|PEM|x509')
# It was reached, and stumbled over the resource that we made up.
_STUMBLED = re.compile(r"EOF$|stream error|INTERNAL_ERROR|an error on the server|connection reset")


class Webhook(NamedTuple):
    owner: Obj  # its configuration, or the CRD that it converts
    entry: Obj

    @property
    def converts(self) -> bool:
        return self.owner.kind == CRD.name

    @property
    def name(self) -> str:
        return self.owner.name if self.converts else self.entry.text("name")

    @property
    def title(self) -> str:
        return f"the conversion webhook of CRD {self.name}" if self.converts else f"webhook {self.name}"

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.of(self.entry.part("clientConfig.service"))

    @property
    def is_ignored(self) -> bool:
        return self.entry.get("failurePolicy") == "Ignore"

    @property
    def groups(self) -> set[str]:
        """The API groups that it names."""
        named = {group for rule in self.entry.parts("rules") for group in rule.texts("apiGroups")}
        return {group_of(self.name)} if self.converts else named

    def intercepts(self, operation: str, kind: Kind, subresource: str = "") -> bool:
        rules = (
            rule
            for rule in self.entry.parts("rules")
            if rule.get("scope") != ("Cluster" if kind.namespaced else "Namespaced")
        )
        return any(_covers(rule, operation, kind.group, kind.plural, subresource) for rule in rules)

    def may_select(self, snapshot: Snapshot, item: Obj) -> bool:
        """By its selectors. It may, if the namespace's labels cannot be seen."""
        namespaces = [item] if item.kind == NAMESPACE.name else []
        if item.namespace and self.entry.part("namespaceSelector"):
            namespaces += snapshot.list(NAMESPACE, name=item.namespace, metadata_only=True)
        return self._selects("objectSelector", item.labels) and all(map(self.covers_namespace, namespaces))

    def covers_namespace(self, namespace: Obj) -> bool:
        return self._selects("namespaceSelector", {"kubernetes.io/metadata.name": namespace.name} | namespace.labels)

    def _selects(self, selector: str, labels: Mapping[str, str]) -> bool:
        try:
            return Selector.from_object(self.entry.part(selector)).matches(labels)
        except ValueError:
            return True

    def versions_of(self, crd: Obj) -> list[str]:
        """Those in which creating a resource calls it. A rule for every API group is not about this CRD."""
        plural, _, group = crd.name.partition(".")
        served = [version for version in crd.parts("spec.versions") if version.get("served") is True]
        if self.converts:
            return [version.text("name") for version in served if crd.name == self.name and not version.get("storage")]
        return [
            version.text("name")
            for rule in self.entry.parts("rules")
            for version in served
            if group in rule.texts("apiGroups")
            and _covers(rule, "CREATE", group, plural)
            and {"*", version.text("name")} & set(rule.texts("apiVersions"))
        ]


def _covers(rule: Obj, operation: str, group: str, plural: str, subresource: str = "") -> bool:
    own = [f"{plural}/{subresource}", f"*/{subresource}"] if subresource else [plural, "*"]
    accepted = {
        "operations": {"*", operation},
        "apiGroups": {"*", group},
        "resources": {*own, "*/*", f"{plural}/*"},
    }
    return all(values.intersection(rule.texts(key)) for key, values in accepted.items())


def admission_webhooks(assessment: Assessment) -> list[Webhook]:
    webhooks = []
    for kind in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS):
        assessment.check(found := assessment.snapshot.list(kind), kind)
        webhooks += [
            Webhook(configuration, entry) for configuration in found for entry in configuration.parts("webhooks")
        ]
    return webhooks


def conversion_webhook(crd: Obj) -> Webhook | None:
    """With a single version there is nothing to convert. A CRD's metadata alone show none."""
    if not crd.is_whole:
        return None
    versions = {*crd.texts("status.storedVersions"), *(version.text("name") for version in crd.parts("spec.versions"))}
    entry = crd.part("spec.conversion.webhook")
    return Webhook(crd, entry) if entry and len(versions) > 1 else None


class WebhookCheck:
    """A step for each Service. `webhooks` are all in sight, of which it picks the operator's own."""

    def __init__(self, assessment: Assessment, parts: Parts, crds: list[Obj], webhooks: list[Webhook]) -> None:
        self._assessment, self._parts, self._crds, self._all = assessment, parts, crds, webhooks
        self.own = [webhook for webhook in webhooks if self._is_own(webhook)]

    def _is_own(self, webhook: Webhook) -> bool:
        parts, endpoint = self._parts, webhook.endpoint
        if webhook.converts or parts.owns(webhook.owner) or endpoint.leads_to(self._assessment, parts.workloads):
            return True
        is_nearby = any(workload.namespace == endpoint.namespace for workload in parts.workloads)
        return (
            is_nearby
            and not webhook.groups.isdisjoint(map(group_of, parts.crds))
            and endpoint.is_vacant(self._assessment)
        )

    def assess(self, age: float, depth: int) -> None:
        failed, proven = self._dry_runs()
        by_endpoint: dict[Endpoint, list[Webhook]] = defaultdict(list)
        for webhook in self._all:
            if webhook in self.own or self._is_blamed(webhook, failed):
                by_endpoint[webhook.endpoint].append(webhook)
        for endpoint, webhooks in by_endpoint.items():
            troubles = [(webhook, self._trouble(webhook, failed.get(webhook.name), proven)) for webhook in webhooks]
            down = sorted(
                ((webhook, trouble) for webhook, trouble in troubles if trouble), key=lambda pair: pair[0].is_ignored
            )
            what = counted(len(webhooks), "webhook")
            answered = endpoint in proven or (endpoint.name and not down and endpoint.call(self._assessment).seen)
            verdict = Verdict(State.READY, f"answers for {what}" if answered else f"is set up for {what}")
            if down:
                finding = self._finding(*down[0], others=len(down) - 1)
                verdict = allowing_for_start(finding, f"fails {len(down)} of {what}", age)
            self._assessment.found(verdict.finding)
            subject = Ref(SERVICE.name, endpoint.name, endpoint.namespace) if endpoint.name else webhooks[0].owner
            self._assessment.step(subject, verdict.state, verdict.message, depth)

    def _is_blamed(self, other: Webhook, failed: Mapping[str, str]) -> bool:
        """Another install of the same operator has webhooks of the same names."""
        host = f"{other.endpoint.name}.{other.endpoint.namespace}.svc"
        return other.name in failed and (
            host in failed[other.name] or all(webhook.name != other.name for webhook in self.own)
        )

    def _trouble(self, webhook: Webhook, error: str | None, proven: set[Endpoint]) -> Trouble | None:
        assessment, endpoint = self._assessment, webhook.endpoint
        failure = trouble_in_call(error or "")
        if not endpoint.name or webhook not in self.own:
            return failure
        bundle = webhook.entry.text("clientConfig.caBundle")
        if trouble := endpoint.trouble_in_objects(assessment) or trouble_in_ca_bundle(
            webhook.owner, bundle, assessment.now
        ):
            # With no bundle, the API server trusts its host's authorities.
            return None if not (bundle or failure) and endpoint in proven else trouble._replace(evidence=error or "")
        called = endpoint.call(assessment)
        if failure or endpoint in proven or not assessment.check(called, CallService.kind, endpoint.namespace):
            return failure
        return trouble_in_call(called.first.text("error"))

    def _dry_runs(self) -> tuple[dict[str, str], set[Endpoint]]:
        """The error of each webhook that a create fails on, and the endpoints that one shows to work."""
        failed, proven = {}, set()
        by_group = defaultdict(list)
        for webhook in self._all:
            for group in webhook.groups:
                by_group[group].append(webhook)
        tries = {
            (crd.name, versions[0]): crd
            for crd in self._crds
            if crd.is_whole
            for webhook in by_group[group_of(crd.name)]
            if (versions := webhook.versions_of(crd))
        }
        for (_, version), crd in list(tries.items())[:_MOST_DRY_RUNS]:
            answer = self._create(crd, version)
            error = answer.text("error")
            failure = classify(error)
            if failure.reason is Reason.WEBHOOK_FAILED and not _STUMBLED.search(error):
                failed[failure.by] = error
            if (
                failure.reason is Reason.CONVERSION_FAILED
                and _NOT_REACHED.search(error)
                and not _STUMBLED.search(error)
            ):
                failed[crd.name] = error
            denier = failure.by if failure.reason is Reason.WEBHOOK_DENIED else None
            for webhook in self._all:
                is_sure = not (
                    webhook.is_ignored
                    or any(map(webhook.entry.get, ("namespaceSelector", "objectSelector", "matchConditions")))
                )
                if webhook.name == denier or (
                    answer.get("accepted") and is_sure and version in webhook.versions_of(crd)
                ):
                    proven.add(webhook.endpoint)
        return failed, proven

    def _create(self, crd: Obj, version: str) -> Obj:
        kind = defined_kind(crd)._replace(api_version=f"{crd.text('spec.group')}/{version}")
        places = [
            *sorted(set(self._parts.targets) - {""}),
            *self._parts.acts_in,
            *(workload.namespace for workload in self._parts.workloads),
            "default",
        ]
        namespace = places[0] if kind.namespaced else ""
        resource = json.dumps(sample_of(crd, version, namespace, self._parts.examples))
        answer = self._assessment.probe(DryRunCreate(namespace=namespace, path=kind.path(namespace), resource=resource))
        self._assessment.check(answer, DryRunCreate.kind, namespace)
        return answer.first

    def _finding(self, webhook: Webhook, trouble: Trouble, others: int) -> Finding:
        who = webhook.title + (f" and {others} more" if others else "")
        message = f"{who} cannot be called: {trouble.why}"
        if webhook not in self.own:
            message = f"its resources are refused, because another's {message}"
        advice, fix = self._advice(webhook, trouble)
        server = webhook.endpoint.leads_to(self._assessment, self._parts.workloads)
        if server.at("spec.replicas") == 0 and not webhook.is_ignored:
            message = f"{server.kind} {server.name} is scaled to zero, so {who} cannot be called"
            fix = scale_up(self._assessment.origin, server)
            return SCALED_TO_ZERO.at(server, message, evidence=trouble.evidence, advice="Scale it up:", fix=fix)
        cause = WEBHOOK_UNAVAILABLE._replace(retried=trouble.fault is Fault.NOT_INJECTED)
        finding = cause.at(webhook.owner, message, evidence=trouble.evidence, advice=advice, fix=fix)
        if webhook not in self.own:
            instead = "Repair what serves it. Don't delete its configuration, since {loss}."
            gone = Deletion(_kind_of(webhook), webhook.owner)
            finding = replace(finding, facts=FixEffects(effects=[gone], instead=instead))
        if self._is_idle_placeholder(webhook):
            advice = "It has no resources yet. Configure the operator to serve its conversion before you make one."
            return replace(as_warning(finding), advice=advice, fix=NO_COMMAND)
        return as_warning(finding) if webhook.is_ignored else finding

    def _is_idle_placeholder(self, webhook: Webhook) -> bool:
        """Some operators point it at their own Service only once they are configured."""
        homes = {workload.namespace for workload in self._parts.workloads}
        if not (webhook.converts and homes) or webhook.endpoint.namespace in homes:
            return False
        return self._assessment.snapshot.list(defined_kind(webhook.owner), metadata_only=True).absent

    def _restart_of_injector(self, webhook: Webhook) -> ShellCommand:
        assessment = self._assessment
        kind = _kind_of(webhook)
        for workload in self._parts.workloads:
            rules = [Permission(kind.group, kind.plural, verb).to_rule() for verb in ("update", "patch")]
            rules = [Obj(rule, resourceNames=[webhook.owner.name]) for rule in rules]
            access = Account(assessment.snapshot, workload.namespace, account_of(workload).name, rules).access("")
            if len(access.lacking) < len(rules):
                return restart_command(assessment.origin, pods_of(assessment.snapshot, workload))
        return NO_COMMAND

    def _advice(self, webhook: Webhook, trouble: Trouble) -> tuple[str, ShellCommand]:
        assessment, endpoint, parts = self._assessment, webhook.endpoint, self._parts
        if webhook not in self.own:
            fix = assessment.origin.kubectl("delete", webhook.owner.kind.lower(), webhook.owner.name)
            return "Repair what serves it. If that is gone for good, delete its configuration:", fix
        if trouble.fault is Fault.NOT_INJECTED:
            return (
                "Install that, or repair it, and check that the certificate which it copies from is issued.",
                NO_COMMAND,
            )
        workload = endpoint.leads_to(assessment, parts.workloads) or next(iter(parts.workloads), Obj())
        remedies = parts.remedies(workload)
        if trouble.fault in (Fault.SERVICE, Fault.CERTIFICATE):
            what = "Service" if trouble.fault is Fault.SERVICE else "certificate and CA bundle"
            fix = remedies.reinstall() if parts.owns(webhook.owner) or webhook.name in parts.converted else NO_COMMAND
            if fix:
                return f"Have its {what} made anew:", fix
            if trouble.fault is Fault.CERTIFICATE and (fix := self._restart_of_injector(webhook)):
                return "It may write that CA bundle itself, as it starts. Restart it:", fix
            wrong_selector = endpoint.selector_advice(assessment, parts.workloads) if what == "Service" else None
            return wrong_selector or (f"Restore its {what}, or install it again.", NO_COMMAND)
        containers = workload.parts("spec.template.spec.containers")
        if any(
            contains(entry, {"name": "ENABLE_WEBHOOKS", "value": "false"})
            for container in containers
            for entry in container.parts("env")
        ):
            fix = remedies.set_variable("ENABLE_WEBHOOKS", "true")
            return f"ENABLE_WEBHOOKS=false turns its server off. Turn it on{':' if fix else '.'}", fix
        if trouble.fault is Fault.NETWORK:
            advice = (
                "A managed cluster's API server reaches only the provider's own network, and through its agents. "
                "Run these Pods with hostNetwork: true, or check those agents, such as konnectivity's."
            )
            return advice, NO_COMMAND
        if re.search(r"(?i)timeout(?!=)|deadline|timed out", trouble.evidence):
            fix = assessment.origin.kubectl("get", "networkpolicies", namespace=endpoint.namespace)
            return "Let the API server reach its Pods, through any firewall and these policies:", fix
        port = endpoint.target_port(assessment) or endpoint.port
        declared = declared_ports(workload)
        numbers = listed(str(number) for number in declared if isinstance(number, int))
        hint = f", and they declare only {numbers}" if numbers and port not in declared else ""
        advice = f"Its Pods have to serve it over TLS on port {port}{hint}."
        return f"{advice} If no setting of yours is to blame, its author has to correct that.", NO_COMMAND


def _kind_of(webhook: Webhook) -> Kind:
    return next(kind for kind in (CRD, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS) if kind.name == webhook.owner.kind)
