"""Fetches an index or an archive, within a size and a deadline."""

from __future__ import annotations

import base64
import http.client
import urllib.error
import urllib.request
from urllib.parse import unquote, urlsplit

from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.errors import Error
from kubectl_plugins.files import read_bytes
from kubectl_plugins.plans.requests import without_credentials

_SILENCE = 30.0
_FIX = "Check the address, and that this machine can reach it."


def download(url: str, limit: int, deadline: float) -> bytes:
    """`deadline` is on the monotonic clock."""
    shown = without_credentials(url)
    try:
        if url.startswith("file:"):
            return read_bytes(urllib.request.url2pathname(urlsplit(url).path), limit=limit)
        data = Task(lambda: _get(url, limit + 1)).result(deadline)
    except urllib.error.HTTPError as error:
        raise Error(f"cannot fetch {shown}: the server answered {error.code} {error.reason}", fix=_FIX) from None
    except (ValueError, http.client.InvalidURL):  # their messages may quote a password
        raise Error(f"cannot fetch {shown}: it is not a valid http or https address") from None
    except (OSError, http.client.HTTPException) as error:
        cause = str(getattr(error, "reason", error)) or "no answer in time"
        raise Error(f"cannot fetch {shown}: {cause}", fix=_FIX) from None
    if len(data) > limit:
        raise Error(f"{shown} is larger than the limit of {limit // 2**20} MiB")
    return data


def _get(url: str, most: int) -> bytes:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl(), headers={"User-Agent": "kubectl-op"})
    if login:
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(unquote(login).encode()).decode()}")
    with urllib.request.urlopen(request, timeout=_SILENCE) as response:
        data: bytes = response.read(most)
        if len(data) < most and response.length:
            raise OSError("the download broke off")
        return data
