"""What a user can ask of an install on OLM v1."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.engines.api.install import InstallOptions
from kubectl_plugins.model.wording import flag_for
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.ranges import Range


@dataclass(frozen=True, kw_only=True)
class OlmV1Options(InstallOptions):
    channel: str | None = None
    catalog: str | None = None
    service_account: str | None = None

    def __post_init__(self) -> None:
        if self.version is not None and not Range.parse(self.version):
            fix = "Write a version like 1.2.3, or a range like 1.2.x or '>=1.2 <2'. '*' allows any."
            raise InvalidRequest(f'"{self.version}" is not a version or a range of them', fix=fix)
        for option in ("package", "channel", "catalog", "service_account"):
            if (name := getattr(self, option)) is not None and not is_object_name(name):
                what = "the package" if option == "package" else flag_for(option)
                raise InvalidRequest(
                    f'"{name}" is not valid for {what}', fix="Use lower-case letters, digits, - and dots."
                )
