"""The one masker. Reports and errors pass it as they are made, and all output as it is written."""

from __future__ import annotations

import base64
import itertools
import json
import re
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import Any

from kubectl_plugins.support.masking.names import (
    HIDDEN,
    IN_A_SECRET,
    credential_at,
    is_a_credential,
    names_a_credential,
)

__all__ = ["HIDDEN", "credential_at", "names_a_credential"]

_SHORTEST_VALUE_TO_HIDE = 6  # shorter ones would match ordinary words
# Most text has none of these, and then no pattern has to be compiled.
_HINTS = (
    *("pass", "pw", "token", "secret", "cred", "key", "auth", "dsn", "salt", "bearer", "identified", "sig"),
    *("@", "eyj", "ghp_", "gho_", "ghs_", "_pat_", "glpat-", "xox", "sk_live", "hvs.", "hooks.slack", "mysql", "curl"),
)
# What follows the first group of each is a credential.
_FORMS = (
    r"""(://[^/\s:@"']*:)[^\s"']{1,256}(?=@(?!sha\d))""",  # in a URL
    r"""((?:https?|oci)://)[^/\s:@"']+(?=@)""",  # a token in place of the user
    r"""((?<![\w.:/-])[\w.-]+:)(?!//)[^\s"']{1,256}(?=@(?:tcp|unix)\()""",  # in a DSN
    r"""((?<![\w.:/-])[\w.-]+:)[^\s"'/:@]+(?=@(?!sha\d)[\w.-]+[:/]\w)""",
    r"""(?i)(authorization[\\"']*[:=][\\"' \[]*(?:basic|bearer|token|apikey) )[^\s"'\\\]]+""",
    r"""(\b(?:[Bb]earer|Basic) )(?![a-z]+\b|[A-Z][a-z]+\b)[\w.~+/=-]{6,}""",
    r"""(?i)([?&](?:sig|[\w-]*signature)=)[^\s"'&\\]+""",
    r"""(?i)((?:identified by|password) ')[^']+(?=')""",
    r"""(?i)(<\w*(?:password|token|secret)>)[^<]+(?=</)""",
    r"""(\bmysql\w* [^\n]{0,200}?(?<= )-p)[^\s"']+""",
    r"""(\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) ["']?[^\s:]+:)[^\s"']+""",
    r"""(hooks\.slack\.com/services/)[\w/]+""",
    r"""()\b(?:eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|(?:gh[pos]_|github_pat_|glpat-|xox[abp]-|sk_live_|hvs\.)[\w-]{12,})""",
)
_PRIVATE_KEY = r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END|\Z)"
_QUOTE = r"""\\*["']?"""
_SETTING = (
    r"(?<![\w.-])(?P<name>[\w.-]{1,80})"
    rf"(?P<sign>{_QUOTE},?\s*{_QUOTE}value{_QUOTE}: *|{_QUOTE}[ \t]*(?:=>|[=:])[ \t]*(?:Invalid value: )?|[ \t]+)"
)
_VALUE = (
    r"""(?P<quote>\\*["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n]))*)|(?P<nested>[{\[](?!\{))"""
    r"""|(?:[^\s"\\,;&]|[,;&](?![\w.-]+=|\s|$))+"""
)
_WORD = r"(?:[A-Za-z][a-z']*(?:[A-Z][a-z]+)*|\d{1,3}|EOF)[.)]?|\S+:"
_JOINING_WORDS = ("is", "was", "and", "or", "must", "needs", "cannot", "flag", "to", "with")
_YAML_LINE = r"""(?P<indent> *)(?P<dash>- +)?(?:["']?(?P<name>[\w./-]+)["']?:(?: +|$))?(?P<value>.*)"""


@lru_cache(maxsize=4096)
def masked(text: str) -> str:
    """Prose, a flag, or a file of settings, without its credentials. It keeps its lines."""
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return text
    if text.startswith('{"') and "\n" not in text.strip() and (found := _nested("", text, 0, len(text))):
        return found[2] + masked(text[found[1] :])
    text = re.sub(_PRIVATE_KEY, lambda key: key[1] + re.sub(r".+", HIDDEN, key[2]), text)
    for form in _FORMS:
        text = re.sub(form, rf"\1{HIDDEN}", text)
    return _without_settings("\n".join(_without_blocks(text)) if "\n" in text else text)


def masked_object(node: Any, credential: str = "") -> Any:
    """An object or a part of one, which may stand under the name of a `credential`."""
    if isinstance(node, dict):
        return {name: masked_object(value, credential_at(str(name), node, credential)) for name, value in node.items()}
    if isinstance(node, list | tuple):
        return [masked_object(item, _flag(before) or credential) for before, item in itertools.pairwise([None, *node])]
    if credential and node is not None and not isinstance(node, bool) and is_a_credential(credential, str(node)):
        return HIDDEN
    return masked(node) if isinstance(node, str) else node


def mask_fields(record: object, *names: str) -> None:
    """For a frozen dataclass, as it is made."""
    for name in names:
        if text := getattr(record, name):
            object.__setattr__(record, name, masked(text))


def without_values(node: Any, values: object) -> Any:
    """For values that we know to be secret, or that may be: an error can quote any of them."""
    if isinstance(node, dict):
        return {name: without_values(item, values) for name, item in node.items()}
    if isinstance(node, list):
        return [without_values(item, values) for item in node]
    if isinstance(values, dict | list):
        return reduce(without_values, values.values() if isinstance(values, dict) else values, node)
    if not (isinstance(node, str) and isinstance(values, str) and values):
        return node
    if len(values) < _SHORTEST_VALUE_TO_HIDE:
        return node.replace(f'"{values}"', f'"{HIDDEN}"').replace(f"'{values}'", f"'{HIDDEN}'")
    return node.replace(values, HIDDEN).replace(base64.b64encode(values.encode(errors="replace")).decode(), HIDDEN)


def without_credentials(address: str) -> str:
    """A URL without its login, or the query in which a signed one carries its key. Anything else as it is."""
    return re.sub(r"\?.*", "", re.sub(r"://[^/]*@", "://", address)) if "://" in address else address


def has_credentials(address: str) -> bool:
    return without_credentials(address) != address


def _flag(word: object) -> str:
    """That word, if the next one is its credential."""
    return word if isinstance(word, str) and re.fullmatch(r"-[\w.-]+", word) and names_a_credential(word) else ""


def _without_blocks(text: str) -> Iterator[str]:
    """What YAML has on the lines below a name. The text may be a template, which no parser takes."""
    holder = {"kind": "Secret" if re.search(r"kind: *[\"']?Secret\b", text) else "", "name": ""}
    above: list[tuple[int, str]] = []  # the indent and the credential of each map that is open
    for line in text.split("\n"):
        parts = re.match(_YAML_LINE, line)
        assert parts
        depth, value = len(parts["indent"]) + len(parts["dash"] or ""), parts["value"].strip()
        while above and line.strip() and above[-1][0] >= depth:
            above.pop()
        outer = above[-1][1] if above else ""
        credential = credential_at(parts["name"], holder, outer) if parts["name"] else outer
        is_scalar = bool(re.fullmatch(r"[|>][-+\d]*", value))
        if parts["name"] and (is_scalar or not value):
            above.append((depth, IN_A_SECRET if is_scalar and credential else credential))
        elif outer and credential and is_a_credential(credential, value.strip("\"'")):
            line = line[: parts.start("value")] + HIDDEN
        yield line


def _without_settings(text: str) -> str:
    pieces, end = [], 0
    for setting in re.finditer(_SETTING, text):
        if setting.start() >= end and names_a_credential(setting["name"]) and (found := _credential_of(setting)):
            start, stop, replacement = found
            pieces += [text[end:start], replacement]
            end = stop
    return "".join([*pieces, text[end:]])


def _credential_of(setting: re.Match[str]) -> tuple[int, int, str] | None:
    """Where the value of that setting is, and what to show in its place. None if it is no credential."""
    text, name, sign = setting.string, setting["name"], setting["sign"]
    before = text[max(0, setting.start() - 80) : setting.start()].rpartition("\n")[2]
    starts_line = bool(re.fullmatch(r"\s*(- |export )?", before))
    if not (value := re.compile(_VALUE).match(text, setting.end())):
        return None
    if sign.isspace():  # as in a flag, or in a file such as redis.conf
        is_a_line = starts_line and name.islower() and not text[value.end() :].partition("\n")[0].strip("\"' ")
        if not (name.startswith("-") or is_a_line) or value[0].startswith("-"):
            return None
    elif sign == ": " and "-" in name and re.search(r"([A-Z]\w+ |/)$", before):  # an object's name
        return None
    if value["nested"]:
        return _nested(name, text, value.start())
    if value["quote"]:
        return (*value.span("quoted"), HIDDEN) if is_a_credential(name, value["quoted"]) else None
    if not is_a_credential(name, value[0].removesuffix(")") if "(" in before else value[0]) or re.fullmatch(
        r"[|>][-+\d]*|Basic|Bearer|\w+://.*|\*\*\*\W*", value[0]
    ):
        return None
    rest = text[value.end() :].partition("\n")[0]
    if sign == " " and value[0] in _JOINING_WORDS:
        return None  # a flag that a sentence is about, as in "--token is required"
    if starts_line and ("\n" in text or sign == "="):
        return value.start(), value.end() + len(rest), HIDDEN
    if sign == ": " and re.fullmatch(_WORD, value[0]) and (rest[:1] == " " or "pass" not in name.lower()):
        return None  # the sentence goes on, as in "cannot read password: file not found"
    return *value.span(), HIDDEN


def _nested(name: str, text: str, start: int, most: int = 4096) -> tuple[int, int, str] | None:
    try:
        node, length = json.JSONDecoder().raw_decode(text[start : start + most])
    except (ValueError, RecursionError):
        brackets = re.compile(r".[^\]}\n]+.?").match(text, start)
        return (*brackets.span(), HIDDEN) if name and brackets and not re.search(r"(?i)\bname\b", brackets[0]) else None
    hidden = masked_object(node, name)
    return None if hidden == node else (start, start + length, json.dumps(hidden, ensure_ascii=False))
