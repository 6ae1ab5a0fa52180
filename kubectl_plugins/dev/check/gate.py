"""Fails chosen writes of the operator. It is an admission webhook, so it works for any language and client."""

from __future__ import annotations

import base64
import contextlib
import json
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import EVENT, VALIDATING_WEBHOOKS
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.dev.check.cases import WritePoint
from kubectl_plugins.dev.sandbox.controlplane import ADMIN_USER

GATE = "gate.op-dev.kubectl-op"  # the name of its configuration, and the label of the namespaces that it is for
INJECTED = "op-dev has failed this write on purpose"


@dataclass
class InjectedFault:
    """Either the write at `point` fails, or every write after it does, which is all that a kill leaves to be seen."""

    point: WritePoint
    is_kill: bool
    has_struck: bool = False
    _seen: Counter[tuple[str, str]] = field(default_factory=Counter)

    def allows(self, operation: str, resource: str) -> bool:
        if self.has_struck:
            return not self.is_kill
        self._seen[operation, resource] += 1
        self.has_struck = (operation, resource, self._seen[operation, resource]) == self.point
        return self.is_kill or not self.has_struck


@contextlib.contextmanager
def gate(cluster: Cluster) -> Iterator[dict[str, InjectedFault]]:
    """Yields the faults, by namespace, for the caller to fill."""
    import trustme

    faults: dict[str, InjectedFault] = {}
    deciding = threading.Lock()

    def answer(request: Obj) -> dict[str, object]:
        resource = "/".join(filter(None, [request.text("resource.resource"), request.text("subResource")]))
        fault = faults.get(request.text("namespace"))
        with deciding:
            allowed = not fault or resource == EVENT.plural or fault.allows(request.text("operation"), resource)
        status = {} if allowed else {"status": {"code": 500, "reason": "InternalError", "message": INJECTED}}
        return {"uid": request.text("uid"), "allowed": allowed, **status}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            review = parse_object(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            head = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
            body = json.dumps({**head, "response": answer(review.part("request"))}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """The audit log has it all."""

    class Server(ThreadingHTTPServer):
        block_on_close = False
        request_queue_size = 64

        def handle_error(self, *_: object) -> None:
            """The API server hangs up when the operator is killed in the middle of a write."""

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Server(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            _register(cluster, server.server_port, authority.cert_pem.bytes())
            yield faults
        finally:
            server.shutdown()


def _register(cluster: Cluster, port: int, authority: bytes) -> None:
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "scope": "Namespaced"}
    webhook = {
        "name": GATE,
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": base64.b64encode(authority).decode()},
        "rules": [{**everything, "operations": ["CREATE", "UPDATE", "DELETE"]}],
        "namespaceSelector": {"matchLabels": {GATE: "true"}},
        "matchConditions": [
            {"name": "operator", "expression": f"request.userInfo.username != '{ADMIN_USER}' && !request.dryRun"}
        ],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    cluster.request("POST", VALIDATING_WEBHOOKS.path(), body={"metadata": {"name": GATE}, "webhooks": [webhook]})
