"""Python operators on kopf."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from kubectl_plugins.cluster.kubeconfig import SERVICE_ACCOUNT_FOLDER
from kubectl_plugins.dev.projects.base import PYTHON_ENVIRONMENT, Launch, Project, Workshop, is_about_the_code
from kubectl_plugins.dev.projects.python import SyntaxCheck, has_module, interpreter_of
from kubectl_plugins.dev.settings import Narrator, Settings
from kubectl_plugins.dev.takeover.copies import split_namespaces
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import read_text

_VIRTUAL_ENVIRONMENTS = (".venv/bin", "venv/bin", ".venv/Scripts", "venv/Scripts")
_NOT_SOURCE = ("venv", "env", "build", "dist", "examples", "node_modules")
_ADMISSION = re.compile(r"on\.(validate|mutate)\(")
# kopf loads this last, so it runs once the project's own startup handlers have succeeded.
_STARTUP = """
import os, pathlib, kopf

@kopf.on.startup()
def op_dev(settings, **_):
    if folder := os.environ.get("OP_DEV_WEBHOOK_CERT_DIR"):
        host, port = os.environ["OP_DEV_WEBHOOK_HOST"], int(os.environ["OP_DEV_WEBHOOK_PORT"])
        files = {"certfile": f"{folder}/tls.crt", "pkeyfile": f"{folder}/tls.key", "cafile": f"{folder}/ca.crt"}
        settings.admission.server = kopf.WebhookServer(addr=host, host=host, port=port, **files)
        settings.admission.managed = settings.admission.managed or "op-dev.kopf.dev"
    pathlib.Path(__file__).with_name("started").touch()
"""


def modules(root: Path) -> list[Path]:
    """The files near the top that import kopf."""
    candidates = (path for pattern in ("*.py", "*/*.py", "*/*/*.py") for path in sorted(root.glob(pattern)))
    relatives = (path.relative_to(root) for path in candidates)
    return [
        relative
        for relative in relatives
        if not (is_about_the_code(relative) or relative.parts[0] in _NOT_SOURCE or relative.name.startswith("test_"))
        and re.search(r"(?m)^\s*(import|from) kopf\b", _text(root / relative))
    ]


def _text(path: Path) -> str:
    with contextlib.suppress(Error):
        return read_text(path)
    return ""


class Kopf(Project):
    default_environment = PYTHON_ENVIRONMENT
    debug_port = 5678
    registers_webhooks = True

    def __init__(self, settings: Settings, say: Narrator) -> None:
        super().__init__(settings, say)
        named = _entries(list(settings.arguments))
        self._entry = [] if named else self._from_dockerfile() or self._only_module()
        self._syntax = SyntaxCheck(self.root)
        self.description = f"a kopf operator: {' '.join(named or self._entry)}"

    def _from_dockerfile(self) -> list[str]:
        command = re.search(
            r"(?m)^(?:CMD|ENTRYPOINT).*kopf\W+run\b(.*)", _text(self.root / "Dockerfile").replace("\\\n", "")
        )
        entries = _entries(re.findall(r"[^\s\",'\[\]]+", command[1])) if command else []
        local = [self._local_path(word) if word.endswith(".py") else word for word in entries]
        return local if all(local) else []

    def _local_path(self, in_image: str) -> str:
        parts = in_image.strip("/").split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if (self.root / ending).is_file()), "")

    def _only_module(self) -> list[str]:
        found = [path.as_posix() for path in modules(self.root)]
        with_handlers = [name for name in found if re.search(r"(?m)^\s*@(kopf|on)\.", _text(self.root / name))] or found
        if len(with_handlers) != 1:
            cause = f"several files have kopf handlers: {', '.join(with_handlers)}" if found else "no file imports kopf"
            raise Error(f"which file starts the operator? In {self.root}, {cause}", fix="Name it: --args FILE.py")
        return with_handlers

    def check_programs(self) -> None:
        python = interpreter_of(self._kopf())
        if self.settings.debug is not None and not (python and has_module(python, "debugpy")):
            raise Error("debugpy is not installed beside kopf", fix=f"Run: {python or 'python'} -m pip install debugpy")

    def ports(self) -> dict[int, str]:
        url = self.settings.argument("liveness") or self.settings.argument("L") or ""
        return {int(port): ", or change --liveness" for port in re.findall(r":(\d{1,4}|[1-5]\d{4})\b", url)}

    def depends_on(self, relative: Path) -> bool:
        return not is_about_the_code(relative) or relative.as_posix() in (*self._entry, *self.settings.arguments)

    def launch(self, workshop: Workshop, environment: Mapping[str, str]) -> Launch:
        if not workshop.cluster.connection.in_cluster and (SERVICE_ACCOUNT_FOLDER / "token").exists():
            message = (
                "in a pod, kopf prefers the service account to the chosen context unless it finds a client library"
            )
            self.warn_once(message, "Make sure that the package kubernetes is installed beside it.")
        if user := workshop.cluster.connection.user.text("as"):
            self.warn_once(
                f"kopf ignores impersonation, so the operator acts with your own permissions and not as {user}"
            )
        scope = [f"--namespace={name}" for name in split_namespaces(environment["WATCH_NAMESPACE"])]
        flags = [] if self._given("n", "namespace", "A", "all-namespaces") else scope or ["--all-namespaces"]
        # Otherwise the peering entry of the copy before this one could pause it for a minute.
        flags += [] if self._given("P", "peering", "p", "priority", "dev", "standalone") else ["--standalone"]
        if python := interpreter_of(self._kopf()):
            self._syntax.check(python, {path: content for path, content in workshop.files.items() if self._runs(path)})
        if not self.settings.webhooks and self.has_own_webhooks():
            self.say_webhooks_are_off()
        debugger = [
            python,
            "-Xfrozen_modules=off",
            "-m",
            "debugpy",
            "--listen",
            f"127.0.0.1:{self.debug_port}",
            "-m",
            "kopf",
        ]
        program = [self._kopf()] if self.settings.debug is None else debugger
        folder = workshop.scratch / "python"
        folder.mkdir(exist_ok=True)
        (folder / "op_dev_startup.py").write_text(_STARTUP)
        return Launch(
            [*program, "run", *flags, *self.settings.arguments, *self._entry, "--module=op_dev_startup"],
            {**environment, "PYTHONPATH": os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), str(folder)]))},
            on_start=lambda: (folder / "started").unlink(missing_ok=True),
            is_up=lambda _: (folder / "started").exists(),
        )

    def has_own_webhooks(self) -> bool:
        return any(_ADMISSION.search(_text(self.root / module)) for module in modules(self.root))

    def _runs(self, path: Path) -> bool:
        return self.root not in path.parents or self.depends_on(path.relative_to(self.root))

    def _given(self, *flags: str) -> bool:
        return any(self.settings.argument(flag) is not None for flag in flags)

    def _kopf(self) -> str:
        return self.program("kopf", "Activate the project's environment, or: pip install kopf", *_VIRTUAL_ENVIRONMENTS)


def _entries(words: list[str]) -> list[str]:
    """The files and modules among the words of a `kopf run`."""
    switches = ("-m", "--module")
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.endswith(".py") or word.partition("=")[0] in switches or before in switches
    ]
