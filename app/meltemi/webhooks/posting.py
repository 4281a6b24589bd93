"""One POST to a receiver. Nothing of its answer is kept but the status and `Retry-After`."""

import asyncio
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from meltemi import clock
from meltemi.webhooks.addresses import REFUSAL, addresses_of, is_link_local

# The second is for the whole exchange, so that an answer which trickles in cannot go on for ever.
CONNECT_SECONDS, ANSWER_SECONDS = 5, 20
HEADERS = {"Content-Type": "application/json", "User-Agent": "Meltemi"}
# The system's authorities, and any in SSL_CERT_FILE.
_trust = cache(ssl.create_default_context)


@dataclass(frozen=True)
class Attempt:
    error: str | None
    status_code: int | None = None
    retry_after: int = 0


def post(address: str, headers: Mapping[str, str], body: bytes) -> Attempt:
    url = httpx.URL(address)
    if not (hosts := addresses_of(url, look_up=True)):
        return Attempt("the host's name was not found")
    if any(map(is_link_local, hosts)):
        return Attempt(f"the host's address {REFUSAL}")
    try:
        return _judged(asyncio.run(_exchange(url, hosts, headers, body)))
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        return Attempt(f"could not connect: {str(error) or 'timed out'}")
    except TimeoutError:
        return Attempt(f"no answer within {ANSWER_SECONDS} s")
    except (httpx.HTTPError, httpx.InvalidURL, OSError):
        # Its text could quote the answer.
        return Attempt("the connection broke, or the answer was not HTTP")


async def _exchange(url: httpx.URL, hosts: list[str], headers: Mapping[str, str], body: bytes) -> httpx.Response:
    """To the addresses that were judged, and through no proxy: a second look-up of the name could give another."""
    named = HEADERS | {"Host": url.netloc.decode(), **headers}
    extensions = {"sni_hostname": url.raw_host.decode()}
    patience = httpx.Timeout(None, connect=CONNECT_SECONDS)
    client = httpx.AsyncClient(verify=_trust(), trust_env=False, follow_redirects=False, timeout=patience)

    async def send_to(host: str) -> httpx.Response:
        target = url.copy_with(host=host)
        async with client.stream("POST", target, content=body, headers=named, extensions=extensions) as response:
            return response

    async with asyncio.timeout(ANSWER_SECONDS), client:
        for host in hosts[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await send_to(host)
        return await send_to(hosts[-1])


def _judged(response: httpx.Response) -> Attempt:
    status = response.status_code
    if response.is_success:
        return Attempt(None, status)
    error = f"it answered {status}" + ", and redirects are not followed" * response.is_redirect
    return Attempt(error, status, seconds_in(response.headers.get("retry-after", ""), now=clock.now()))


def seconds_in(retry_after: str, *, now: int) -> int:
    """The header has seconds or a date."""
    try:
        return int(retry_after if retry_after.isdecimal() else parsedate_to_datetime(retry_after).timestamp() - now)
    except (ValueError, OverflowError):
        return 0
