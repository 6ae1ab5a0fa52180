"""Which names suggest a credential, and which values under such a name are none."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

HIDDEN = "***"
IN_A_SECRET = "data of a Secret"  # in place of a name
_CREDENTIAL = (
    r"(password|passwd|passphrase|token|secret|credential)s?\d*(_|$)"
    r"|(^|_)(pass|pwd?|creds|dsn|salt|authorization|requirepass|masterauth|rootpw|htpasswd)\d*(_|$)"
    r"|(api|access|private|licen[cs]e|secret|encryption|signing|master|account|shared|auth|client|ssh)_?keys?(_|$)"
)
_KEY = r"(?i)(?<!label)(?<!topology)(?<!annotation)(?<!public)[_.-]key$"
# The last word of a name that says where a credential is, or how it is used.
_ABOUT = (
    r"(^|_)(names?|namespaces?|refs?|path|file|dir|kind|group|version|selector|store|provider|class|template|type"
    r"|mode|policy|algorithm|encoding|format|size|length|seconds|ttl|duration|interval|audiences?|url|uri|endpoint"
    r"|enabled|description|error|failed|missing|found)$"
)
_NO_VALUE = (
    r"(?i:true|false|yes|no|null|none|<nil>)|\**|\.\.\.|VALUE|<[\w -]+>|masked-\w+"
    r"|\$\(\w+\)|\$\{[^}]+\}|\$[A-Z_]+|\{\{.*"  # a reference to a variable, or a template
    r"|(/[a-z0-9._-]+){2,}|[a-z-]+\.(key|pem|crt|json|yaml)"
)
_NAME_OF_AN_OBJECT = r"[a-z]+|[a-z0-9]+([./-][a-z0-9]+)+"
_NAME_OF_A_KEY = r"[a-z_.-]*(password|token|secret|key)[a-z_.-]*"
_HOLDS_ITS_SECRET = r"(client|api|app|jwt|shared|session|cookie|signing|oauth|hmac|aws)_?secrets?$"


@lru_cache(maxsize=4096)
def names_a_credential(name: str) -> bool:
    """Such as DB_PASSWORD or apiKey, and not secretName."""
    name = name.rpartition("/")[2]
    words = _words(name)
    if re.search(_ABOUT, words) or re.search(r"\w-secrets\b", name):  # the latter is how programs are named
        return False
    return bool(re.search(_CREDENTIAL, words) or re.search(_KEY, name))


def is_a_credential(name: str, value: str) -> bool:
    """Of a value under a name that suggests one. The names of Secrets and of their keys are none."""
    if name == IN_A_SECRET:
        return not re.fullmatch(r"\**|\{\{.*|masked-\w+", value)
    words = _words(name)
    if words.endswith(("secret", "secrets")) and not re.search(_HOLDS_ITS_SECRET, words):
        is_a_count = words == "secrets" and value.isdecimal()  # as in a quota
        return not (is_a_count or re.fullmatch(f"{_NO_VALUE}|{_NAME_OF_AN_OBJECT}", value))
    if words.endswith(("secret_key", "password_key", "token_key")) and name.endswith("Key"):
        return not re.fullmatch(f"{_NO_VALUE}|{_NAME_OF_A_KEY}", value)
    return not re.fullmatch(_NO_VALUE, value)


def credential_at(name: str, holder: Mapping[Any, Any], above: str) -> str:
    """The name of the credential that this field is, or is a part of. `above` is that of its holder. Empty if none."""
    if above == IN_A_SECRET or (name in ("data", "stringData") and holder.get("kind") == "Secret"):
        return IN_A_SECRET
    if name in ("value", "default") and names_a_credential(label := str(holder.get("name") or holder.get("key"))):
        return label
    if names_a_credential(name) or (name == "auth" and isinstance(holder.get(name), str)):
        return name
    if not above or re.search(_ABOUT, _words(name)):
        return ""
    is_a_reference = name == "key" and not holder.keys().isdisjoint(("name", "secretName", "path"))
    return "" if is_a_reference else f"{above} {name}"


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).lower()
