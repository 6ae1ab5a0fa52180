"""The faults that can be derived from a scene. Each knows its truth: a pattern for the name of what it breaks."""

import contextlib
import functools
import json
import operator
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.trials.scenes import descendants_of, texts_in
from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.objects import Obj

FINALIZER = "example.com/hold"
_SECONDS_TO_TAKE_EFFECT = 3
_CREATED = ("Pod", "Secret", "ConfigMap", "Service", "StatefulSet", "Deployment", "Job", "PersistentVolumeClaim")


class Fault(NamedTuple):
    kind: str
    subject: Obj  # the resource that it hits first
    truth: str
    edit: Callable = lambda manifests: manifests
    inject: Callable = lambda namespace: contextlib.nullcontext()
    breaks: str = ""  # a controller that no other trial may use meanwhile
    part: str = ""  # the kind that it is about


def faults_of(lab, scene, resource, report):
    """`report` is that of the resource's operator, for the names of its workloads."""
    yield from _in_its_spec(lab, scene, resource)
    yield Fault("held finalizer", resource, re.escape(FINALIZER))
    parts = descendants_of(resource, scene.objects)
    for kind in dict.fromkeys(scene.kind_of(part) for part in parts if part.kind in _CREATED):
        yield Fault("quota", resource, "team-limits", inject=functools.partial(_quota, lab, kind), part=kind.name)
        yield Fault("policy", resource, "cost-centre", inject=functools.partial(_policy, lab, kind), part=kind.name)
    names = {part["name"] for part in report.parts("components") if part.kind in ("Deployment", "StatefulSet")}
    workloads = [item for kind in kinds.WORKLOADS for item in lab.list(kind, report["namespace"]) if item.name in names]
    workloads.sort(key=lambda item: len(item.name))
    own, name = workloads[0], report["name"]
    yield Fault("stopped operator", resource, _scaled(own), inject=functools.partial(_stop, lab, own), breaks=name)
    for kind in dict.fromkeys(scene.kind_of(part) for part in parts if resource.uid in part.owner_uids):
        if kind.name in _CREATED:
            withhold = functools.partial(_withhold, lab, own, kind)
            yield Fault("lost permission", resource, f"create.*{kind.plural}", inject=withhold, breaks=name)
    for service in _webhook_services(lab, scene.kind_of(resource)):
        misdirect = functools.partial(_misdirect, lab, service)
        yield Fault("dead webhook", resource, f"(?=.*webhook).*{service['name']}", inject=misdirect, breaks=name)
    for provisioner in _provisioners(lab) if any(part.kind == "PersistentVolumeClaim" for part in parts) else ():
        stop = functools.partial(_stop, lab, provisioner)
        yield Fault("stopped provisioner", resource, _scaled(provisioner), inject=stop, breaks="provisioner")


def _in_its_spec(lab, scene, resource):
    inputs = {item.name: item for item in (*scene.handmade, *scene.resources) if item is not resource}
    produced = {name for other in scene.resources if other is not resource for name in scene.outputs_of(other)}
    classes = {item.name for item in lab.list(kinds.STORAGE_CLASS)}
    for path, value in texts_in(resource.get("spec")):
        typo = value[:-2] + value[-1:] + value[-2:-1]
        if value in {*inputs, *produced, *classes} - {resource.name, *scene.outputs_of(resource)}:
            yield Fault("misspelt reference", resource, re.escape(typo), functools.partial(_set, resource, path, typo))
            if value in inputs:
                yield Fault("absent object", resource, re.escape(value), functools.partial(_without, inputs[value]))
        elif path[-1] == "key":
            truth = f"{re.escape(typo)}|{re.escape(value)}"  # either side of a pair of keys may be the wrong one
            yield Fault("misspelt key", resource, truth, functools.partial(_set, resource, path, typo))
        elif path[-1] in ("image", "imageName"):
            absent = re.sub(r"(:[^:/]+)?$", r"-absent\1", value, count=1)
            yield Fault("bad image", resource, "-absent", functools.partial(_set, resource, path, absent))


def _set(resource, path, value, manifests):
    (own,) = (item for item in manifests if (item.kind, item.name) == (resource.kind, resource.name))
    functools.reduce(operator.getitem, path[:-1], own)[path[-1]] = value
    return manifests


def _without(absent, manifests):
    return [item for item in manifests if (item.kind, item.name) != (absent.kind, absent.name)]


def _scaled(workload):
    return f"(?=.*(scaled|replica|no Pod)).*{workload.name}"


@contextlib.contextmanager
def _quota(lab, kind, namespace):
    lab.kubectl("create", "quota", "team-limits", f"--hard=count/{kind.resource}=0", "-n", namespace, check=True)
    time.sleep(_SECONDS_TO_TAKE_EFFECT)
    yield


@contextlib.contextmanager
def _policy(lab, kind, namespace):
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": f"cost-centre-{namespace}"}}
    rule = {"apiGroups": [kind.group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [kind.plural]}
    check = {"expression": f"request.namespace != '{namespace}'", "message": "a cost-centre label is required"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": head["metadata"]["name"], "validationActions": ["Deny"]}
    objects = [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]
    lab.kubectl("create", objects=objects, check=True)
    try:
        time.sleep(_SECONDS_TO_TAKE_EFFECT)
        yield
    finally:
        lab.kubectl("delete", objects=objects)


@contextlib.contextmanager
def _patched(lab, item, patch, undo):
    words = ("patch", item.kind, item.name, "-n", item.namespace or "default", "--type=merge", "-p")
    lab.kubectl(*words, json.dumps(patch), check=True)
    try:
        yield
    finally:
        lab.kubectl(*words, json.dumps(undo), check=True)


@contextlib.contextmanager
def _stop(lab, workload, namespace):
    labels = ",".join(map("=".join, workload.table("spec.selector.matchLabels").items()))
    with _patched(lab, workload, {"spec": {"replicas": 0}}, {"spec": {"replicas": workload.at("spec.replicas")}}):
        lab.kubectl("wait", "pods", "-l", labels, "-n", workload.namespace, "--for=delete", "--timeout=60s")
        yield
    lab.kubectl("rollout", "status", workload.kind, workload.name, "-n", workload.namespace, "--timeout=120s")


@contextlib.contextmanager
def _withhold(lab, workload, kind, namespace):
    """The verb create. What a fix has granted meanwhile is taken back, or it would hide the next such fault."""
    account = workload.text("spec.template.spec.serviceAccountName")
    bindings = lab.list(kinds.CLUSTER_ROLE_BINDING)
    bound = {
        binding.text("roleRef.name")
        for binding in bindings
        if any(
            (each["name"], each.get("namespace")) == (account, workload.namespace) for each in binding.parts("subjects")
        )
    }
    with contextlib.ExitStack() as stack:
        for role in (role for role in lab.list(kinds.CLUSTER_ROLE) if role.name in bound):
            rules = [part for rule in role.parts("rules") for part in _rule_without(rule, kind)]
            if rules != role.parts("rules"):
                stack.enter_context(_patched(lab, role, {"rules": rules}, {"rules": role["rules"]}))
        yield
    for binding in lab.list(kinds.CLUSTER_ROLE_BINDING):
        is_its = any(each["name"] == account for each in binding.parts("subjects"))
        if is_its and binding.name not in {old.name for old in bindings}:
            lab.kubectl("delete", f"clusterrolebinding/{binding.name}", f"clusterrole/{binding.text('roleRef.name')}")


def _rule_without(rule, kind):
    if kind.plural not in rule.texts("resources"):
        return [rule]
    others = [name for name in rule["resources"] if name != kind.plural]
    verbs = ["get", "list", "watch", "update", "patch", "delete"] if "*" in rule["verbs"] else rule["verbs"]
    own = rule | {"resources": [kind.plural], "verbs": [verb for verb in verbs if verb != "create"]}
    return [part for part in (rule | {"resources": others}, own) if part["resources"] and part["verbs"]]


def _webhook_services(lab, kind):
    registrations = (*lab.list(kinds.MUTATING_WEBHOOKS), *lab.list(kinds.VALIDATING_WEBHOOKS))
    services = (
        webhook.part("clientConfig.service")
        for registration in registrations
        for webhook in registration.parts("webhooks")
        if webhook.get("failurePolicy") == "Fail"
        and any(kind.group in rule["apiGroups"] and "CREATE" in rule["operations"] for rule in webhook.parts("rules"))
    )
    return {service["name"]: service for service in services if service}.values()


@contextlib.contextmanager
def _misdirect(lab, reference, namespace):
    service = lab.cluster.get(kinds.SERVICE, reference["name"], reference["namespace"])
    selector = service.table("spec.selector")
    wrong = {key: f"{value}-old" for key, value in list(selector.items())[-1:]}
    with _patched(lab, service, {"spec": {"selector": wrong}}, {"spec": {"selector": selector}}):
        time.sleep(_SECONDS_TO_TAKE_EFFECT)
        yield


def _provisioners(lab):
    """A provisioner writes its Events under the name of its Pod."""
    events = (event for event in lab.list(kinds.EVENT) if event.get("reason") == "ProvisioningSucceeded")
    writers = " ".join(event.text("source.component") for event in events)
    return [item for item in lab.list(kinds.DEPLOYMENT) if f"_{item.name}-" in writers]
