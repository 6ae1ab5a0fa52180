"""Runs each executable against an HTTPS server on loopback, to see that it can really make a request."""

import json
import ssl
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme

DIST = Path(__file__).resolve().parents[1] / "dist"
TOKEN = "smoke"
# With what each plugin says about a cluster in which every list is empty.
RUNS = {
    "install": (["widget", "--engine=olm"], "does not exist"),
    "status": (["-A"], "No operators found"),
    "groups": (["list", "-A"], "No OperatorGroups found"),
    "catalog": (["list", "--engine=olm"], "No catalogs found"),
    "uninstall": (["widget", "--ignore-not-found"], "Nothing to do"),
    "dev": (["--no-reload", "--", sys.executable, "-c", "print('the operator ran')"], "the operator ran"),
}


class EmptyCluster(BaseHTTPRequestHandler):
    tokens: list[str] = []  # noqa: RUF012

    def do_GET(self) -> None:
        self.tokens.append(self.headers.get("Authorization", ""))
        body = json.dumps({"items": [], "metadata": {}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def write_kubeconfig(folder: Path, authority: trustme.CA, port: int) -> Path:
    authority.cert_pem.write_to_path(folder / "ca.crt")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.crt"}
    config = {
        "clusters": [{"name": "smoke", "cluster": cluster}],
        "users": [{"name": "smoke", "user": {"token": TOKEN}}],
        "contexts": [{"name": "smoke", "context": {"cluster": "smoke", "user": "smoke"}}],
    }
    (folder / "config").write_text(json.dumps(config))
    return folder / "config"


def main() -> None:
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyCluster) as server, tempfile.TemporaryDirectory() as folder:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = [
            "--kubeconfig",
            str(write_kubeconfig(Path(folder), authority, server.server_port)),
            "--context=smoke",
        ]
        (project := Path(folder, "project")).mkdir()
        for plugin, (words, expected) in RUNS.items():
            EmptyCluster.tokens.clear()
            command = [str(DIST / f"kubectl-op_{plugin}"), *connection, *words]
            done = subprocess.run(command, cwd=project, capture_output=True, text=True, errors="replace", timeout=120)
            if set(EmptyCluster.tokens) != {f"Bearer {TOKEN}"} or expected not in done.stdout + done.stderr:
                sys.exit(f"op-{plugin} did not get its answer from the server:\n{done.stdout}{done.stderr}")
            print(f"op-{plugin} made {len(EmptyCluster.tokens)} requests")
        server.shutdown()


if __name__ == "__main__":
    main()
