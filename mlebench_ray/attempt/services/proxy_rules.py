"""Where `--network public` leads, and where it does not."""

import contextlib
import ipaddress
import ssl
from collections.abc import Collection

from mlebench_ray.plan.hosts import KAGGLE_DOMAINS, host_name, is_within

WEB_PORTS = (80, 443)

_GLOBAL_UNICAST_V6 = ipaddress.ip_network("2000::/3")
# Public by the book, at least in some releases of Python, but leading into the node's own network.
_NOT_PUBLIC = (
    "168.63.129.16/32",  # Azure's host agent
    "192.0.0.0/24",  # protocol assignments, and some clouds' metadata
    "192.88.99.0/24",  # relays into IPv6
    "2001::/23",  # Teredo and other protocol assignments
    "2002::/16",  # IPv4 addresses in disguise
    "3fff::/20",  # documentation
)


def is_public(address: str) -> bool:
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return False
    if ip.version == 6 and ip not in _GLOBAL_UNICAST_V6:  # which also holds no mapped or translated IPv4
        return False
    return (
        ip.is_global and not ip.is_multicast and not any(ip in ipaddress.ip_network(n) for n in _NOT_PUBLIC)
    )


def refusal_reason(host: str, allowed_hosts: Collection[str]) -> str | None:
    """Why this name is refused. No `allowed_hosts` allows all."""
    if not (name := host_name(host)):
        return "only names are allowed, not addresses"
    if is_within(name, KAGGLE_DOMAINS):
        return "Kaggle is closed to agents"
    if allowed_hosts and not is_within(name, allowed_hosts):
        return "it is not among the hosts of --allow-host"
    return None


class ClientHello:
    """Reads the name that a TLS client asks for, which need not be the one that it gave the proxy."""

    def __init__(self) -> None:
        self.name: str | None = None
        self._incoming = ssl.MemoryBIO()
        self._is_read = False
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = self._note
        self._tls = context.wrap_bio(self._incoming, ssl.MemoryBIO(), server_side=True)

    def feed(self, chunk: bytes) -> bool:
        """True once there is no more to learn."""
        self._incoming.write(chunk)
        with contextlib.suppress(ssl.SSLError):  # with no certificate, the handshake always fails
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                return self._is_read
        return True

    def _note(self, _socket: object, name: str | None, _context: object) -> None:
        self.name, self._is_read = name, True
