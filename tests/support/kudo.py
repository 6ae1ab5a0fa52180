"""Our made-up packages, a repository of them on loopback, and the recorded answers of KUDO's webhook."""

import base64
import hashlib
import io
import json
import ssl
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, OPERATOR_VERSION, parents_of
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.programs import ROOT

PACKAGES = ROOT / "tests/data/kudo/packages"
RECORDINGS = ROOT / "tests/data/kudo/recordings"
KINDS = (INSTANCE, OPERATOR, OPERATOR_VERSION)


def files_of(package, **replacements):
    """A package's files, with `old=new` replaced in them."""
    folder = PACKAGES / package
    files = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.yaml")}
    for old, new in replacements.items():
        assert any(old in text for text in files.values())
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files


def shop(version):
    files = files_of("shop", **{"operatorVersion: 1.0.0": f"operatorVersion: {version}"})
    if version != "1.0.0":
        phases = "[{name: main, strategy: serial, steps: [{name: move, tasks: [done, web]}]}]"
        files["operator.yaml"] += f"  upgrade:\n    strategy: serial\n    phases: {phases}\n"
    return files


def tgz(files, *entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for entry in entries:
            archive.addfile(entry)
    return packed.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(folder)


@contextmanager
def serving(answer, tls=None):
    """Gives the address of a server whose `answer(request)` is a body, a path to redirect to, or None for 404."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self)
            self.send_response(404 if body is None else 302 if isinstance(body, str) else 200)
            if isinstance(body, str):
                self.send_header("Location", body)
                body = b""
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Repository:
    def __init__(self):
        self.url, self.archives, self.entries, self.requests = "", {}, {}, []

    def add(self, name, version, app_version, files, **fields):
        path = f"{name}-{app_version}_{version}.tgz"
        self.archives[path] = tgz(files)
        digest = hashlib.sha256(self.archives[path]).hexdigest()
        entry = {"name": name, "operatorVersion": version, "appVersion": app_version, "digest": digest}
        self.entries.setdefault(name, []).append(entry | {"urls": [f"{self.url}/{path}"]} | fields)

    def answer(self, request):
        self.requests.append((request.path, request.headers.get("Authorization")))
        if request.path == "/index.yaml":
            return to_yaml({"apiVersion": "v1", "entries": self.entries}).encode()
        return self.archives.get(request.path[1:].partition("?")[0])


def is_users(event):
    """Whether a client made this write, and not a controller."""
    item, before = event.object, event.before
    if item.kind != INSTANCE.name:
        return item.kind in (OPERATOR.name, OPERATOR_VERSION.name) and event.type in ("ADDED", "DELETED")
    if parents_of(item):
        return False
    if item.deleting or event.type == "DELETED":
        let_go = event.type == "DELETED" and before.text("status.planStatus.cleanup.status") == "FATAL_ERROR"
        return let_go or not before.deleting
    uid = item.text("spec.planExecution.uid")
    return not before or uid not in ("", before.text("spec.planExecution.uid"))


@contextmanager
def recorded_webhook(control_plane, recorded_write):
    """Does to each of our writes what the real webhook did to `recorded_write()`. It decides nothing itself.

    While that gives None, the webhook is down.
    """

    def answer(request):
        review = Obj(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        recorded, sent = recorded_write(), review.part("request.object")
        if recorded is None:
            return None
        added = {"/spec/planExecution": recorded.at("spec.planExecution")}
        if review.text("request.operation") == "CREATE":
            added["/spec/parameters"] = recorded.part("spec.parameters") | sent.part("spec.parameters")
            added["/metadata/finalizers"] = recorded.at("metadata.finalizers")
        patch = [{"op": "add", "path": path, "value": value} for path, value in added.items() if value]
        response = {"uid": review.text("request.uid"), "allowed": True}
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        return json.dumps({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).encode()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(control_plane.certificate, control_plane.folder / "apiserver.key")
    with serving(answer, tls) as url:
        register_webhook(control_plane, url)
        yield


def register_webhook(control_plane, url):
    rule = {"apiGroups": ["kudo.dev"], "apiVersions": ["*"], "resources": ["instances"]}
    is_ours = "has(request.options.fieldManager) && request.options.fieldManager == 'kubectl-op'"
    webhook = {
        "name": "instance-admission.kudo.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": url, "caBundle": base64.b64encode(control_plane.certificate.read_bytes()).decode()},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "matchConditions": [{"name": "not-the-replay", "expression": is_ours}],
    }
    path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
    control_plane.connect().request("POST", path, body={"metadata": {"name": "kudo"}, "webhooks": [webhook]})
