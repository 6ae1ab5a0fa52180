"""Writes YAML that Go reads back as it was meant, and that is safe to show."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from kubectl_plugins.support.quoting import UNSAFE
from kubectl_plugins.support.yaml_reading import Number

_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def style_of(self, value: str) -> str | None:
        if UNSAFE.search(value.replace("\n", "")):
            return '"'
        if "\n" in value:
            return "|"
        # Go reads more as numbers and booleans than PyYAML does, but no number starts with a letter.
        return '"' if re.fullmatch(r"[yYnN]|[-+.0-9][-+\w.]*", value) else None

    def text(self, value: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", str.__str__(value), style=self.style_of(value))

    def number(self, value: Number) -> Any:
        digits = str.__str__(value)
        return self.represent_scalar(self.resolve(yaml.ScalarNode, digits, (True, False)), digits)


class _QuotingDumper(_Dumper):
    def style_of(self, value: str) -> str:
        return '"'


_Dumper.add_representer(Number, _Dumper.number)
_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_multi_representer(str, _Dumper.text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)


def to_yaml(document: Any, *, quote_all: bool = False) -> str:
    dumper = _QuotingDumper if quote_all else _Dumper
    text = yaml.dump(document, Dumper=dumper, sort_keys=False, allow_unicode=True, width=2**20)
    # Each of these is inside double quotes by now.
    return UNSAFE.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text)


def to_flow_yaml(document: Any) -> str:
    """For a server, and twenty times as quick: JSON, less the escaped pairs and raw controls that YAML refuses."""
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(document, ensure_ascii=False))
