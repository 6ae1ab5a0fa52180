"""The HTTP layer. It rests on the `kubernetes` client's internals, so these say so when a new release changes them."""

import inspect
import ssl
import subprocess
import sys
import threading

import pytest
import trustme
from kubernetes.client.rest import RESTClientObject

from kubectl_plugins import Error, connect
from kubectl_plugins.cluster import tls
from kubectl_plugins.cluster.downloads import download
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.cluster.transport import http_client, proxy_for
from tests.support.kudo import serving

CHANGED = "the kubernetes client's internals have changed: adapt cluster/lean.py and cluster/transport.py"
LEAN_REQUEST = """
import sys
from kubectl_plugins.cluster.lean import skip_unused_client_modules
skip_unused_client_modules()
from kubectl_plugins import connect
from kubectl_plugins.cluster.quantities import quantity
print(connect(server=sys.argv[1], certificate_authority=sys.argv[2]).request("GET", "/")["said"], quantity("1Ki"))
print(*sys.modules)
"""


@pytest.fixture
def https(tmp_path):
    """The address of a server, and the file of the only authority that vouches for it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with serving(lambda request: b'{"said": "hello"}', context) as url:
        yield url, str(tmp_path / "ca.crt")


def test_the_client_has_what_we_call():
    assert {"method", "url", "headers", "body", "_request_timeout"} <= set(
        inspect.signature(RESTClientObject.request).parameters
    ), CHANGED
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    pool = http_client("https://127.0.0.1", context, server_name="other").pool_manager.connection_from_url(
        "https://127.0.0.1"
    )
    assert (pool.conn_kw["ssl_context"], pool.conn_kw["server_hostname"], pool.retries.total) == (
        context,
        "other",
        False,
    ), CHANGED


def test_a_request_needs_none_of_the_clients_heavy_modules(https):
    done = subprocess.run([sys.executable, "-c", LEAN_REQUEST, *https], capture_output=True, text=True)
    assert done.stdout.startswith("hello 1024\n"), f"{CHANGED}\n{done.stderr}"
    heavy = {"pydantic", "requests", "kubernetes.client.api_client", "kubernetes.config", "importlib.metadata"}
    assert not heavy & set(done.stdout.split()), CHANGED


def test_a_tls_error_is_still_found_inside_the_clients_exception(https):
    with pytest.raises(Error) as caught:
        connect(server=https[0]).request("GET", "/")
    assert "is not trusted" in caught.value.message, CHANGED


def test_a_download_finds_the_systems_authorities_where_openssl_does_not(https, monkeypatch):
    """A binary's OpenSSL looks for them where the machine that built it had them."""
    url, authority = https
    with pytest.raises(Error, match="certificate verify failed"):
        download(url, 100, float("inf"))
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda self: None)
    monkeypatch.setattr(tls, "_SYSTEM_BUNDLES", [authority])
    assert download(url, 100, float("inf")) == b'{"said": "hello"}'


def test_a_download_follows_a_redirect_without_its_login():
    logins = []

    def answer(request):
        logins.append(request.headers.get("Authorization"))
        return {"/old": "/new", "/loop": "/loop"}.get(request.path, b"content")

    with serving(answer) as url:
        assert download(url.replace("//", "//me:s%40cret@") + "/old", 100, float("inf")) == b"content"
        assert logins == ["Basic bWU6c0BjcmV0", None]
        with pytest.raises(Error, match="redirects without end"):
            download(f"{url}/loop", 100, float("inf"))


def test_no_proxy_exempts_a_host(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.test,10.0.0.0/8")
    servers = ("https://api.inside.test", "https://10.1.2.3:6443", "https://outside.test")
    assert [proxy_for(server)[0] for server in servers] == [None, None, "http://proxy.test:3128"]


def test_threads_are_added_only_for_work_that_is_held_up():
    meeting = threading.Barrier(30, timeout=20)
    assert sorted(in_parallel(lambda _: meeting.wait(), range(30))) == list(range(30))
    assert len(set(in_parallel(lambda _: threading.get_ident(), range(30)))) <= 8
