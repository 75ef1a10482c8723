"""Who may use the server."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers

from .fields import ApiError


def address_in(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return None


class Access:
    """A web page can reach loopback, under its own origin or under a name that it has pointed there."""

    def __init__(
        self, keys: Iterable[str], hosts: Iterable[str], origins: Iterable[str], on_loopback: bool
    ) -> None:
        self._digests = [_digest(key.encode()) for key in keys]
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self.origins = [origin.rstrip("/") for origin in origins]
        self._on_loopback = on_loopback

    def check_source(self, headers: Headers) -> None:
        if not self._knows_host(re.sub(r":\d*$", "", headers.get("host", "")).lower()):
            raise ApiError(403, "the Host header names another machine; --allow-host adds a name")
        origin = headers.get("origin")
        if origin is not None and origin not in self.origins and "*" not in self.origins:
            raise ApiError(403, "the Origin header is not allowed; --allow-origin adds one")

    def owner(self, headers: Headers) -> str:
        """Stands for the request's key. Clients may send a placeholder in the header that they do not use."""
        if not self._digests:
            return ""
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        for key in (bearer.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")):
            given = _digest(key.encode("latin-1"))
            matches = [hmac.compare_digest(given, digest) for digest in self._digests]
            if any(matches):
                return str(matches.index(True))
        message = "give a valid API key, as `Authorization: Bearer KEY` or `x-api-key: KEY`"
        raise ApiError(401, message, code="invalid_api_key")

    def _knows_host(self, name: str) -> bool:
        if name in self._hosts:
            return True
        address = address_in(name)
        if self._on_loopback:
            return address is not None and address.is_loopback
        return address is not None or bool(self._digests)  # A page has no key, and cannot repoint an address.


def _digest(key: bytes) -> bytes:
    """Of equal length for all keys, so that comparing tells nothing of theirs."""
    return hashlib.sha256(key).digest()
