"""What a user can ask of an install on KUDO."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.engines.api.install import InstallOptions
from kubectl_plugins.support.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class KudoOptions(InstallOptions):
    instance: str | None = None
    parameters: Mapping[str, Any] | None = None  # a value of None removes the parameter
    parameter_files: Sequence[str | os.PathLike[str]] | None = None
    app_version: str | None = None
    repo: str | None = None
    skip_instance: bool = False
    plan: str | None = None

    def __post_init__(self) -> None:
        if self.skip_instance and (self.instance or self.parameters or self.parameter_files or self.plan):
            raise InvalidRequest("--skip-instance leaves no Instance for --instance, --plan, -p or -P to apply to")
        if self.instance is not None and not (is_object_name(self.instance) and len(self.instance) <= 63):
            fix = "Use up to 63 lower-case letters, digits, dashes and dots: KUDO puts the name in labels."
            raise InvalidRequest(f'"{self.instance}" cannot be the name of an Instance', fix=fix)
        self.refuse_empty("plan", "version", "app_version", "repo")
