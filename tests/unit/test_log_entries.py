"""Each framework's way to report a failed reconcile. The lines have the real formats, and made-up names."""

import json

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.operators.logs import Log, quoted
from kubectl_plugins.health.resources.reported import Reported

WHY = "the quota is used up"
ZAP = {"controllerKind": "Widget", "Widget": {"name": "a", "namespace": "shop"}, "error": WHY, "stacktrace": "x/y\nz"}
STATUS = json.dumps({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": WHY})
KOPF = "[2026-01-02 03:04:05,678] kopf.objects         [ERROR   ] [shop/a] Handler 'keep' failed"
JAVA = "ExecutionScope{ resource id: ResourceID{name='a', namespace='shop'}, version: 7} failed."
LOGS = {
    "zap": json.dumps({"level": "error", "msg": "Reconciler error", **ZAP}),
    "zap console": f"2026-01-02T03:04:05Z\tERROR\tReconciler error\t{json.dumps(ZAP)}",
    "slog": f'2026/01/02 03:04:05 ERROR Reconciler error controllerKind=Widget namespace=shop name=a err="{WHY}"',
    "klog": f'E0102 03:04:05.6 1 c.go:1] "Reconciler error" err="{WHY}" controller="widget" Widget="shop/a"',
    "client-go": f'level=error caller=pkg/a.go:1 msg="Unhandled Error" err="sync \\"shop/a\\" failed: {WHY}"',
    "logrus": f'time="2026-01-02" level=error msg="could not create: {WHY}" cluster-name=shop/a pkg=controller',
    "zerolog": f'\x1b[90m2026-01-02T03:04:05Z\x1b[0m \x1b[31mERR\x1b[0m error="{WHY}" route=a namespace=shop',
    "kopf": f"{KOPF} temporarily: {WHY}",
    "kopf trace": f"{KOPF} with an exception. Will retry.\nTraceback:\n  File\nValueError: {WHY}",
    "kopf denial": f"{KOPF} with an exception: (403)\nReason: Forbidden\nHTTP response body: {STATUS}",
    "kopf json": json.dumps(
        {
            "message": f"Handler 'keep' failed permanently: {WHY}",
            "severity": "error",
            "object": {"kind": "Widget", **ZAP["Widget"]},
        }
    ),
    "java": f"2026-01-02 03:04:05,678 ERROR [i.j.o.p] (T-1) Error during event processing {JAVA}\n"
    f"io.j.OperatorException: wrapped\n\tat a.B.c(B.java:1)\nCaused by: java.lang.IllegalStateException: {WHY}",
    "kube-rs": "2026-01-02T03:04:05Z  WARN reconciling object{object.ref=Widget.v1.example.com/a.shop "
    f"object.reason=object updated}}: controller: reconcile failed: {WHY}",
}


def parsed(log):
    lines = tuple(Obj(time="2026-01-02T03:04:05Z", text=text) for text in log.split("\n"))
    return Log(Obj(), Obj(), Listing(lines)).errors


@pytest.mark.parametrize("framework", LOGS)
def test_the_error_and_its_resource(framework):
    (error,) = parsed(LOGS[framework])
    assert error.text.endswith(WHY)
    assert ("shop", "a") in [(mention.namespace, mention.name) for mention in error.mentions]


@pytest.mark.parametrize(
    "line",
    [
        '{"level":"info","msg":"Reconciler error was handled","error":"none"}',
        'I0102 03:04:05.6 1 c.go:1] "re-queuing item due to optimistic locking" error="conflict"',
        '{"level":"error"',
        "[" * 100_000 + " failed",
    ],
    ids=["info", "klog info", "cut short", "deep"],
)
def test_what_is_no_error(line):
    assert not parsed(line)


def test_a_json_line_is_quoted_by_its_error_and_not_by_its_stack():
    assert quoted(LOGS["zap"]) == quoted(LOGS["zap console"]) == f"Reconciler error: {WHY}"


@pytest.mark.parametrize(
    ("times", "now", "recurs"),
    [
        ([0, 0, 1, 2], 3, False),
        ([0, 10, 30, 70], 140, True),
        ([0, 10, 30, 70], 170, False),
        ([0, 655, 1655], 2650, True),
        ([0, 655, 1655], 2700, False),
    ],
)
def test_an_error_recurs_until_its_backoff_has_passed_in_silence(times, now, recurs):
    assert Reported(times=times).recurs(now) is recurs
