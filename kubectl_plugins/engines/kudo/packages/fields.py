"""Reads a map from a KUDO file as leniently as KUDO does, and names the field where that fails."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.engines.kudo.packages.values import plain_text
from kubectl_plugins.support.files import FileError, decode, parse_document


class Fields:
    """Keys match in any case, unknown ones are ignored, null is absent, and any scalar will do for text."""

    def __init__(self, content: Any, source: str, path: str = "") -> None:
        self.source = source
        self._path = path
        if content is not None and not isinstance(content, dict):
            raise FileError(source, f"{path or 'it'} must be a map")
        self._content: dict[Any, Any] = content or {}

    @classmethod
    def parse(cls, data: bytes, source: str) -> Fields:
        return cls(parse_document(decode(data, source), source, verbatim_numbers=True), source)

    def get(self, key: str) -> Any:
        if key in self._content:
            return self._content[key]
        return next((value for name, value in self._content.items() if str(name).lower() == key.lower()), None)

    def text(self, key: str, *, required: bool = False) -> str:
        value = self.get(key)
        if isinstance(value, dict | list):
            raise self.fault(key, "must be text")
        if required and value in (None, ""):
            raise self.fault(key, "is missing")
        return "" if value is None else plain_text(value)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        if not isinstance(value, bool | None):
            raise self.fault(key, "must be true or false")
        return default if value is None else value

    def items(self, key: str) -> list[Any]:
        value = self.get(key)
        if not isinstance(value, list | None):
            raise self.fault(key, "must be a list")
        return value or []

    def texts(self, key: str) -> list[str]:
        if any(isinstance(item, dict | list | None) for item in self.items(key)):
            raise self.fault(key, "must be a list of names")
        return [plain_text(item) for item in self.items(key)]

    def part(self, key: str) -> Fields:
        return Fields(self.get(key), self.source, self._where(key))

    def parts(self, key: str) -> list[Fields]:
        return [Fields(item, self.source, f"{self._where(key)}[{index}]") for index, item in enumerate(self.items(key))]

    def some(self, *keys: str) -> dict[str, str]:
        """Those of these text fields that aren't empty."""
        return {key: text for key in keys if (text := self.text(key))}

    def names(self) -> list[str]:
        return [str(key) for key in self._content]

    def fault(self, key: str, problem: str, fix: str = "") -> FileError:
        return FileError(self.source, f"{self._where(key)} {problem}", fix=fix)

    def _where(self, key: str) -> str:
        return f"{self._path}.{key}" if self._path else key
