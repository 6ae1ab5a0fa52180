"""Proxies on loopback, in front of a test's own API server: one that injects faults, and one that tunnels."""

import contextlib
import json
import os
import select
import selectors
import socket
import socketserver
import ssl
import struct
import threading
import time
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import urllib3

SOAK_RUNS = int(os.environ.get("KUBECTL_OP_TEST_SOAK", "12"))
_PASSED_ON = ("Content-Type", "Content-Encoding")

# What `FaultProxy.fault` may return for a request, besides None and an HTTP status.
DROP = "close the connection without passing the request on"
LOSE_ANSWER = "pass the request on, and close the connection instead of answering"
SLOW = "answer after the proxy's `delay`"
HANG = "never answer"
DRIP = "answer a byte at a time, for ever"
STALL = "start a watch, then send nothing and never end it"
CUT = "break off in the middle of the body"
EXPIRE = "end a watch with an ERROR event of code 410"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    accept: str

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.query


class _Server:
    def _serve(self, server):
        self._server, self.port = server, server.server_address[1]
        server.daemon_threads, server.block_on_close = True, False
        server.handle_error = lambda *_: None  # clients hang up, as they should
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class FaultProxy(_Server):
    """Plain HTTP that acts as the admin, or with `tls` (a certificate and key) HTTPS that passes credentials on."""

    def __init__(self, plane, *, tls=None, prefix=""):
        self.requests = []
        self.fault, self.delay = lambda request: None, 0.5
        self.plane, self.tls, self.prefix = plane, tls, prefix
        self.closed = threading.Event()

    def __enter__(self):
        server = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 128})(("127.0.0.1", 0), _Handler)
        server.proxy = self
        if self.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.tls)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        return self._serve(server)

    def __exit__(self, *_):
        self.closed.set()
        super().__exit__()

    def kubeconfig(self, folder):
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{self.port}"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        }
        (folder / "proxied.json").write_text(json.dumps(config))
        return folder / "proxied.json"


@cache
def _upstream(plane):
    """Its connections outlast a test, since a handshake costs more than most requests do."""
    context = ssl.create_default_context(cafile=plane.certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return urllib3.HTTPSConnectionPool("127.0.0.1", plane.port, maxsize=64, retries=False, ssl_context=context)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_any(self):
        proxy, address = self.server.proxy, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, address.path, parse_qs(address.query), self.headers.get("Accept", ""))
        proxy.requests.append(request)
        fault = proxy.fault(request) if address.path.startswith(proxy.prefix) else 404
        if isinstance(fault, int):
            return self.refuse(fault)
        if fault == SLOW:
            proxy.closed.wait(proxy.delay)
            fault = None
        self.close_connection = fault is not None
        if fault in (DRIP, STALL, EXPIRE):
            self.begin(200, {"Content-Type": "application/json"})
        if fault == EXPIRE:
            self.chunk(json.dumps({"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}).encode() + b"\n")
            return self.chunk(b"")
        while fault in (HANG, DRIP, STALL) and not proxy.closed.wait(0.3):
            if fault == DRIP:
                self.chunk(b" ")
        return self.forward(proxy, body, fault) if fault in (None, LOSE_ANSWER, CUT) else None

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = handle_any

    def forward(self, proxy, body, fault):
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        if not proxy.tls:
            headers["Authorization"] = f"Bearer {proxy.plane.token}"
        path = self.path.removeprefix(proxy.prefix)
        answer = _upstream(proxy.plane).urlopen(self.command, path, body or None, headers, preload_content=False)
        with contextlib.closing(answer):
            if fault == LOSE_ANSWER:
                return
            self.begin(answer.status, {k: v for k, v in answer.headers.items() if k in _PASSED_ON})
            while data := answer.read1(2**16, decode_content=False):
                self.chunk(data[: len(data) // 2] if fault == CUT else data)
                if fault == CUT:
                    return
            self.chunk(b"")

    def refuse(self, status):
        self.begin(status, {"Retry-After": "1"} if status == 429 else {})
        self.chunk(json.dumps({"kind": "Status", "code": status, "message": f"injected {status}"}).encode())
        self.chunk(b"")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Tunnel(_Server):
    """An HTTP CONNECT and SOCKS5 proxy. Whatever host it is asked for, it connects to that port on loopback."""

    def __enter__(self):
        self.asked = asked = []

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                opening = self.request.recv(4096)
                if opening[0] == 5:
                    self.request.sendall(b"\x05\x00")
                    opening = self.request.recv(4096)
                    port, reply = struct.unpack(">H", opening[-2:])[0], b"\x05\x00\x00\x01" + bytes(6)
                else:
                    while not opening.endswith(b"\r\n\r\n"):
                        opening += self.request.recv(4096)
                    port, reply = int(opening.split()[1].rpartition(b":")[2]), b"HTTP/1.1 200 OK\r\n\r\n"
                asked.append(opening)
                with socket.create_connection(("127.0.0.1", port)) as upstream:
                    self.request.sendall(reply)
                    peers = {self.request: upstream, upstream: self.request}
                    while data := (source := select.select(list(peers), [], [])[0][0]).recv(2**16):
                        peers[source].sendall(data)

        return self._serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


class Relay(_Server):
    """Passes bytes on to a port on loopback, each request after `latency` seconds. While `is_cut`, it hangs up."""

    def __init__(self, port, latency=0.0):
        self.target, self.latency, self.is_cut = port, latency, False

    def __enter__(self):
        relay = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with (
                    socket.create_connection(("127.0.0.1", relay.target)) as upstream,
                    selectors.PollSelector() as ends,
                ):
                    for end, peer in ((self.request, upstream), (upstream, self.request)):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        ends.register(end, selectors.EVENT_READ, peer)
                    while not relay.is_cut:
                        for ready, _ in ends.select(0.5):
                            if ready.data is upstream:
                                time.sleep(relay.latency)
                            if not (data := ready.fileobj.recv(2**18)):
                                return
                            ready.data.sendall(data)

        server_type = type("Server", (socketserver.ThreadingTCPServer,), {"request_queue_size": 512})
        return self._serve(server_type(("127.0.0.1", 0), Handler))
