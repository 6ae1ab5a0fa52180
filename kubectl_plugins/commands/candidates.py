"""The names that completion offers from the kubeconfig and the cluster. If either is away: none, soon, and quietly."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from kubectl_plugins.cluster.kubeconfig import Flags, load_kubeconfig
from kubectl_plugins.cluster.lean import skip_unused_client_modules
from kubectl_plugins.cluster.threads import Task

TIMEOUT = 2.0


def candidates(command: str, param: str, given: Mapping[str, list[str]]) -> list[str]:
    # A credential plugin must neither read the user's keystrokes nor write across the prompt.
    silence = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 2):
        os.dup2(silence, descriptor)
    try:
        return Task(lambda: list(_candidates(command, param, given))).result(time.monotonic() + TIMEOUT)
    except Exception:
        return []


def _candidates(command: str, param: str, given: Mapping[str, list[str]]) -> Iterable[str]:
    flags: dict[str, Any] = {field.name: given[field.name][-1] for field in fields(Flags) if field.name in given}
    flags |= {"as_groups": given.get("as_groups", []), "as_user_extra": given.get("as_user_extra", [])}
    flags["request_timeout"] = None
    flags["insecure_skip_tls_verify"] = flags.get("insecure_skip_tls_verify") == "true"
    if param in ("context", "contexts", "cluster", "user"):
        return list(getattr(load_kubeconfig(flags.get("kubeconfig")), f"{param.removesuffix('s')}s"))
    skip_unused_client_modules()
    from kubectl_plugins.actions.status.completion import names_in_cluster
    from kubectl_plugins.cluster.client import connect

    return names_in_cluster(connect(**flags).for_looking().without_retries(), command, param, given)
