"""TLS that trusts what kubectl trusts, and keeps private keys off the disk."""

import os
import ssl
import sys

from kubectl_plugins.cluster.credentials import CredentialError, embedded_or_file
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import decode

# A frozen binary's OpenSSL looks where the build machine kept its bundle, which may not be where ours is.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def system_context() -> ssl.SSLContext:
    """Verifies against the system's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    if not chosen and not context.get_ca_certs():
        import certifi

        context.load_verify_locations(next(filter(os.path.isfile, _SYSTEM_BUNDLES), None) or certifi.where())
    return context


def cluster_context(cluster: Obj, certificate_and_key: bytes) -> ssl.SSLContext:
    # Not create_default_context(): from Python 3.13 its strict mode rejects older CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority := embedded_or_file(cluster, "certificate-authority"):
        try:
            context.load_verify_locations(cadata=_pem(authority, "certificate-authority").decode())
        except (ssl.SSLError, ValueError):
            raise CredentialError("the connection's certificate-authority holds no PEM certificate") from None
    else:
        context = system_context()
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate that it was given
    context.hostname_checks_common_name = False
    if certificate_and_key:
        try:
            _load_client_certificate(context, _pem(certificate_and_key, "client certificate"))
        except ssl.SSLError:
            raise CredentialError("the client certificate and key are not a matching pair in PEM") from None
    return context


def _pem(data: bytes, source: str) -> bytes:
    return decode(data, source).encode("ascii", "ignore")


def _load_client_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    """OpenSSL reads keys only from a path. On Linux that path is memory; elsewhere it lasts for the one call."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("client-key"), "wb", buffering=0) as memory:
            memory.write(pem)
            context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}", password="")
        return
    from kubectl_plugins.support.private_folders import private_folder

    with private_folder() as folder:
        (folder / "client.pem").write_bytes(pem)
        context.load_cert_chain(folder / "client.pem", password="")
