"""The rules of delivery, with no service. Link-local addresses are given only to functions that connect to nothing."""

import socket
import ssl
import subprocess
from itertools import pairwise

import pytest

from meltemi.webhooks import posting
from meltemi.webhooks.addresses import checked_url, is_link_local
from meltemi.webhooks.delivering import PAUSES, pause_after
from meltemi.webhooks.posting import Attempt, post, seconds_in
from meltemi_models.basics.periods import DAY, HOUR
from support.receivers import Receiver


@pytest.mark.parametrize(
    "address",
    [
        "169.254.0.1",
        "169.254.255.254",
        "fe80::1",
        "febf::1%eth0",
        "::ffff:169.254.7.7",
        "64:ff9b::a9fe:707",
        "fd00:ec2::7",
    ],
)
def test_link_local_addresses_are_known_in_every_form(address):
    assert is_link_local(address)


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "::1", "10.1.2.3", "192.168.0.9", "169.253.0.1", "fd12::1", "::ffff:10.0.0.1", "192.0.2.1"]
)
def test_private_loopback_and_public_addresses_are_allowed(address):
    assert not is_link_local(address)


@pytest.mark.parametrize("host", ["169.254.7.7", "2851997447", "0xa9.0xfe.7.7", "[fe80::1]", "me:pw@169.254.7.7:80"])
def test_a_url_that_spells_a_link_local_address_is_refused(host):
    with pytest.raises(ValueError, match="link-local"):
        checked_url(f"http://{host}/hook")


@pytest.mark.parametrize("url", ["", "hook", "ftp://host/x", "http://", "http://host:0", "http://a b/", "http://[x"])
def test_a_url_must_be_whole(url):
    with pytest.raises(ValueError, match="must be an address"):
        checked_url(url)


def test_pauses_grow_span_a_weekend_and_heed_the_receiver():
    pauses = [pause_after(attempts) for attempts in range(1, len(PAUSES) + 1)]
    assert all(earlier < later for earlier, later in pairwise(pauses))
    assert sum(pauses) > 3 * DAY
    assert pause_after(len(PAUSES) + 1) is None
    assert (pause_after(1, retry_after=90), pause_after(1, retry_after=10**30)) == (90, HOUR)
    assert [seconds_in(text, now=40) for text in ("7", "Thu, 01 Jan 1970 00:01:00 GMT", "soon", "")] == [7, 20, 0, 0]


@pytest.fixture
def looked_up(monkeypatch):
    """Every name leads to loopback. It lists those that were asked for."""
    names, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        names.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def test_the_address_that_is_judged_is_the_one_connected_to(looked_up, monkeypatch):
    with Receiver() as receiver:
        host = f"plant.test:{receiver.server_port}"
        assert post(f"http://{host}/hook", {}, b"{}") == Attempt(None, 200)
        assert (looked_up, receiver.received[0].headers["host"]) == ([b"plant.test"], host)
        monkeypatch.setattr(posting, "is_link_local", lambda address: address == "127.0.0.1")
        assert "link-local" in post(f"http://{host}/hook", {}, b"{}").error
        assert len(receiver.received) == 1


def test_a_certificate_must_be_trusted_and_bear_the_name_in_the_url(looked_up, monkeypatch, tmp_path, program):
    pem = tmp_path / "plant.pem"
    making = "req -x509 -newkey ed25519 -nodes -subj /CN=plant -addext subjectAltName=DNS:plant.test"
    subprocess.run([program("openssl"), *making.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Receiver(tls=tls) as receiver:
        assert "certificate" in post(f"https://plant.test:{receiver.server_port}", {}, b"{}").error
        monkeypatch.setattr(posting, "_trust", lambda: ssl.create_default_context(cafile=pem))
        assert "certificate" in post(f"https://other.test:{receiver.server_port}", {}, b"{}").error
        assert post(f"https://plant.test:{receiver.server_port}", {}, b"{}").error is None


def test_a_redirect_is_not_followed_and_no_proxy_is_used(monkeypatch):
    with Receiver() as elsewhere, Receiver((307, {"Location": elsewhere.url})) as receiver:
        monkeypatch.setenv("HTTP_PROXY", elsewhere.url)
        assert post(receiver.url, {}, b"{}") == Attempt("it answered 307, and redirects are not followed", 307)
        assert not elsewhere.received


def test_a_receiver_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(posting, "ANSWER_SECONDS", 0.2)
    with Receiver() as receiver:
        receiver.open.clear()
        assert post(receiver.url, {}, b"{}") == Attempt("no answer within 0.2 s")
