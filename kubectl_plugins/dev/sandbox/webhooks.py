"""--webhooks: has the sandbox call the operator's webhooks on loopback."""

from __future__ import annotations

import base64
import contextlib
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CRD, MUTATING_WEBHOOKS, SECRET, SERVICE, VALIDATING_WEBHOOKS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.sandbox.own_certificate import Mount, certificate_mount, linked
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.writing import write_to_sandbox
from kubectl_plugins.model.plan import Edit
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.model.writes import Apply, Remove
from kubectl_plugins.support.errors import ApiError, Error

CONFIGURATIONS = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
_FILES = ("ca.crt", "tls.key", "tls.crt")
_HOST = "127.0.0.1"
_USUAL_PORT = 9443
_LONGEST_TIMEOUT = 30  # that the server allows


def webhook_port(settings: Settings, manifests: ProjectManifests) -> int:
    """The operator's own flag, or else where the Service of its webhooks leads."""
    names = {
        webhook.text("clientConfig.service.name")
        for configuration in manifests.of_kind(*CONFIGURATIONS)
        for webhook in configuration.parts("webhooks")
    }
    named = {port.get("name"): port.get("containerPort") for port in manifests.container.parts("ports")}
    services = (service for service in manifests.of_kind(SERVICE) if service.name in names)
    targets = (
        named.get(port.get("targetPort"), port.get("targetPort"))
        for service in services
        for port in service.parts("spec.ports")
    )
    return next(
        (int(port) for port in map(str, (settings.argument("webhook-port"), *targets)) if port.isdecimal()), _USUAL_PORT
    )


def declares_webhooks(manifests: ProjectManifests) -> bool:
    return bool(manifests.of_kind(*CONFIGURATIONS) or manifests.converted)


class Webhooks(contextlib.ExitStack):
    """For the length of a `with` block."""

    def __init__(self, cluster: Cluster, settings: Settings, scratch: Path, say: Narrator) -> None:
        import trustme

        super().__init__()
        self._cluster, self._settings, self._say = cluster, settings, say
        self._manifests = ProjectManifests()
        self._mount: Mount | None = None
        self._own_certificate = ""  # the operator's, once it has made one
        self._temporary = scratch / "tmp"
        self.folder = self._temporary / "k8s-webhook-server" / "serving-certs"  # where controller-runtime looks
        self.folder.mkdir(parents=True)
        authority = trustme.CA()
        pair = authority.issue_cert(_HOST, "localhost")
        for name, blob in (
            ("ca.crt", authority.cert_pem),
            ("tls.crt", pair.cert_chain_pems[0]),
            ("tls.key", pair.private_key_pem),
            ("apiserver.crt", pair.cert_chain_pems[0]),  # as OLM names them
            ("apiserver.key", pair.private_key_pem),
        ):
            blob.write_to_path(self.folder / name)
        self._bundle = base64.b64encode(authority.cert_pem.bytes()).decode()
        self._trust = ssl.create_default_context(cafile=self.folder / "ca.crt")
        self._registered: dict[tuple[Kind, str], Obj] = {}
        self.port = _USUAL_PORT

    @property
    def environment(self) -> dict[str, str]:
        return dict.fromkeys(("TMPDIR", "TMP"), str(self._temporary)) | {
            "ENABLE_WEBHOOKS": "true",
            "OP_DEV_WEBHOOK_HOST": _HOST,
            "OP_DEV_WEBHOOK_PORT": str(self.port),
            "OP_DEV_WEBHOOK_CERT_DIR": str(self.folder),
            "WEBHOOK_CERT_DIR": str(self.folder),
        }

    @property
    def are_registered(self) -> bool:
        return bool(self._registered)

    def register(self, manifests: ProjectManifests) -> None:
        self._manifests = manifests
        if not self._mount and (mount := certificate_mount(manifests)):
            self._mount = mount
            self.enter_context(linked(mount, self.folder))
        wanted = {
            (kind, configuration.name): self._on_loopback(kind, configuration)
            for kind in CONFIGURATIONS
            for configuration in manifests.of_kind(kind)
            if configuration.get("webhooks")
        }
        converter = {"url": None, "service": None} | self._client("/convert")
        webhook = {"clientConfig": converter, "conversionReviewVersions": ["v1"]}
        wanted |= {
            (CRD, name): Obj(strategy="Webhook", webhook=webhook)
            for name in manifests.converted
            if name in manifests.crds
        }
        if wanted == self._registered:
            return
        for kind, name in {**self._registered, **wanted}:
            try:
                self._write(kind, name, wanted.get((kind, name)))
            except ApiError as error:
                raise Error(f"{kind.name} {name} cannot be registered: {error.message}") from None
        self._registered = wanted
        converted = [name for kind, name in wanted if kind == CRD]
        count = sum(len(configuration.parts("webhooks")) for configuration in wanted.values())
        conversion = f", and conversion for {listed(converted)}" if converted else ""
        self._say.success(f"{counted(count, 'webhook')} registered at https://{_HOST}:{self.port}{conversion}")

    def answer(self) -> bool:
        if self._mount:
            self._adopt_certificate(self._mount)
        try:
            with (
                socket.create_connection((_HOST, self.port), 1) as plain,
                self._trust.wrap_socket(plain, server_hostname=_HOST),
            ):
                return True
        except OSError:
            return False

    def _adopt_certificate(self, mount: Mount) -> None:
        """It is made out to the operator's Service, so the server has to call by that name, which we point here."""
        data = self._cluster.get(SECRET, mount.secret.name, mount.secret.namespace).table("data")
        if not (data.keys() >= set(_FILES) and self._service) or data["tls.crt"] == self._own_certificate:
            return
        for name in _FILES:
            (self.folder / name).write_bytes(base64.b64decode(data[name]))
        self._own_certificate, self._bundle = data["tls.crt"], data["ca.crt"]
        self._trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._trust.check_hostname = False
        self._trust.load_verify_locations(self.folder / "ca.crt")
        alias = {"metadata": self._service, "spec": {"type": "ExternalName", "externalName": _HOST}}
        write_to_sandbox(self._cluster, Apply(SERVICE, Obj(alias, apiVersion=SERVICE.api_version, kind=SERVICE.name)))
        self._say.note(f"The operator has made its own certificate, in Secret {mount.secret.name}")
        self.register(self._manifests)

    @property
    def _service(self) -> dict[str, str]:
        """The name and namespace by which its webhooks are called once it is deployed."""
        configurations = self._manifests.of_kind(*CONFIGURATIONS)
        services = (
            webhook.part("clientConfig.service") for item in configurations for webhook in item.parts("webhooks")
        )
        return next(({key: service.text(key) for key in ("name", "namespace")} for service in services if service), {})

    def _write(self, kind: Kind, name: str, wanted: Obj | None) -> None:
        if kind == CRD:
            conversion = wanted or {"strategy": "None", "webhook": None}
            crd = self._cluster.get(CRD, name)
            write_to_sandbox(self._cluster, Edit(CRD, crd, lambda _: {"spec": {"conversion": conversion}}))
        elif wanted:
            write_to_sandbox(self._cluster, Apply(kind, wanted))
        else:
            write_to_sandbox(self._cluster, Remove(kind, self._cluster.get(kind, name)))

    def _on_loopback(self, kind: Kind, configuration: Obj) -> Obj:
        slow = {} if self._settings.debug is None else {"timeoutSeconds": _LONGEST_TIMEOUT}
        entries = [
            webhook
            | slow
            | {
                "clientConfig": self._client(
                    webhook.text("clientConfig.service.path") or urlsplit(webhook.text("clientConfig.url")).path
                )
            }
            for webhook in configuration.parts("webhooks")
        ]
        return Obj(apiVersion=kind.api_version, kind=kind.name, metadata={"name": configuration.name}, webhooks=entries)

    def _client(self, path: str) -> dict[str, Any]:
        if self._own_certificate:
            return {"service": {**self._service, "path": path or None, "port": self.port}, "caBundle": self._bundle}
        return {"url": f"https://{_HOST}:{self.port}{path}", "caBundle": self._bundle}
