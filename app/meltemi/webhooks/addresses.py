"""Where a webhook may lead. Receivers are often on the plant's own network, so private addresses are allowed."""

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

# These hold an IPv4 address in their last 32 bits: mapped, compatible, and translated by NAT64.
CARRYING_IPV4 = tuple(map(ip_network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48")))
# EC2 serves over IPv6 here what it serves at a link-local address over IPv4.
EC2_SERVICES = ip_network("fd00:ec2::/32")
REFUSAL = "is link-local, where cloud hosts hand out their credentials"


def is_link_local(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address) and any(parsed in network for network in CARRYING_IPV4):
        parsed = IPv4Address(parsed.packed[-4:])
    return parsed.is_link_local or parsed in EC2_SERVICES


def addresses_of(url: httpx.URL, *, look_up: bool) -> list[str]:
    """As the system reads its host, which takes odd spellings of a number too. Without `look_up`, a name has none."""
    flags = 0 if look_up else socket.AI_NUMERICHOST
    try:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM, flags=flags)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(str(place[0]) for *_, place in found))


def checked_url(text: str) -> str:
    """A name can lead elsewhere tomorrow, so names are judged at each delivery."""
    try:
        url = httpx.URL(text)
        has_host = re.fullmatch(r"[\w.:-]+", url.host)
        is_whole = url.scheme in ("http", "https") and has_host and (url.port is None or 0 < url.port < 2**16)
    except (httpx.InvalidURL, UnicodeError):
        is_whole = False
    if not is_whole or any(map(str.isspace, text)):
        raise ValueError("must be an address such as https://host/path")
    if any(map(is_link_local, addresses_of(url, look_up=False))):
        raise ValueError(REFUSAL)
    return text


def without_password(text: str) -> str:
    url = httpx.URL(text)
    return str(url.copy_with(username=url.username, password="***")) if url.password else text


def origin_of(text: str) -> str:
    """The rest of a URL often holds a token."""
    url = httpx.URL(text)
    return f"{url.scheme}://{url.netloc.decode()}"
