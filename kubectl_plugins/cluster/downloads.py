"""Fetches a file from outside the cluster, within a size and a deadline."""

from __future__ import annotations

import base64
from urllib.parse import unquote, urljoin, urlsplit

import urllib3

from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.cluster.tls import system_context
from kubectl_plugins.cluster.transport import NETWORK_ERRORS, http_client, in_words, root_cause
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import read_bytes
from kubectl_plugins.support.masking import without_credentials

_SILENCE = 30.0
_MOST_REDIRECTS = 10
_FIX = "Check the address, and that this machine can reach it."


class TooLarge(Error):
    pass


def download(url: str, limit: int, deadline: float) -> bytes:
    """`deadline` is on the monotonic clock."""
    shown = without_credentials(url)
    try:
        if url.startswith("file:"):
            from urllib.request import url2pathname

            return read_bytes(url2pathname(urlsplit(url).path), limit=limit)
        data = Task(lambda: _read(url, limit + 1)).result(deadline)
    except ValueError:  # its message may quote a password
        raise Error(f"cannot fetch {shown}: it is not a valid http or https address") from None
    except (TimeoutError, urllib3.exceptions.ReadTimeoutError):
        raise Error(f"cannot fetch {shown}: no answer in time", fix=_FIX) from None
    except NETWORK_ERRORS as error:
        raise Error(f"cannot fetch {shown}: {in_words(root_cause(error))}", fix=_FIX) from None
    if len(data) > limit:
        raise TooLarge(f"{shown} is larger than the limit of {limit // 2**20} MiB")
    return data


def _read(url: str, most: int) -> bytes:
    for _ in range(_MOST_REDIRECTS):
        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        address = parts._replace(netloc=host).geturl()
        with _open(address, unquote(login)) as response:
            if not (location := response.get_redirect_location()):
                return _body(response, most)
        url = urljoin(address, location)  # the login stays behind
    raise OSError("it redirects without end")


def _body(response: urllib3.BaseHTTPResponse, most: int) -> bytes:
    if response.status != 200:
        raise OSError(f"the server answered {response.status} {response.reason}")
    data = response.read(most, decode_content=False)
    if len(data) < most and response.length_remaining:
        raise OSError("the download broke off")
    return data


def _open(url: str, login: str) -> urllib3.BaseHTTPResponse:
    scheme = urlsplit(url).scheme
    if scheme not in ("http", "https"):
        raise ValueError
    headers = {"User-Agent": "kubectl-op"}
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    pool = http_client(url, system_context() if scheme == "https" else None).pool_manager
    response: urllib3.BaseHTTPResponse = pool.request(
        "GET", url, headers=headers, timeout=_SILENCE, redirect=False, preload_content=False
    )
    return response
