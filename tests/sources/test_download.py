"""The guard and the bounds. Names go to a mock resolver, and every connection ends at a stand-in."""

import gzip
import socket
import ssl
from dataclasses import replace
from types import SimpleNamespace

import pytest
import trustme
import urllib3

from partloop.sources.base import Unusable
from partloop.sources.download import Downloader
from partloop.sources.guard import Guard
from partloop.sources.transport import Limits, Transport
from sources.pictures import jpeg
from sources.stand_ins import Handler, StandIn, redirect, reply

PUBLIC, PUBLIC_V6 = "100.1.2.3", "2a00::1"
PRIVATE = (
    "127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255 :: "
    "::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 "
    "2002:a00:1:: 2001::1"
)


@pytest.fixture
def net(monkeypatch):
    with StandIn("commons") as server:
        net = SimpleNamespace(server=server, names={"photos.example": [PUBLIC]}, dialled=[], dead=set())

        def dial(address, timeout, **_):
            net.dialled.append(address)
            if address[0] in net.dead:
                raise ConnectionRefusedError
            return socket.create_connection(net.server.server_address, timeout)

        def resolve(host):
            if host not in net.names:
                raise socket.gaierror
            return net.names[host]

        def fetch(url, **limits):
            transport = Transport("partloop/0", replace(Limits(attempts=1), **limits))
            return (
                Downloader(transport, Guard("own.example", ("service.example",), resolve)).fetch(url).content
            )

        monkeypatch.setattr(urllib3.util.connection, "create_connection", dial)
        net.fetch = fetch
        yield net


@pytest.mark.parametrize("address", PRIVATE.split())
def test_a_host_with_any_private_address_is_refused(net, address):
    net.names["photos.example"].append(address)
    with pytest.raises(Unusable, match="not at a public address"):
        net.fetch("http://photos.example/photo/1.jpg")
    assert net.dialled == []


@pytest.mark.parametrize(
    "link",
    ["file:///a.jpg", "ftp://photos.example/a", "data:,a", "a.jpg", "http://", "http://[a", "http://a:b"],
)
def test_only_web_links_are_fetched(net, link):
    with pytest.raises(Unusable, match="link"):
        net.fetch(link)
    assert net.dialled == []


def test_the_connection_goes_to_the_address_that_was_checked(net):
    net.names["photos.example"], net.dead = [PUBLIC_V6, PUBLIC], {PUBLIC_V6}
    assert net.fetch("http://photos.example:8080/photo/1.jpg") == jpeg(1)
    assert net.dialled == [(PUBLIC_V6, 8080), (PUBLIC, 8080)]
    assert net.server.calls[0].headers["Host"] == "photos.example:8080"


@pytest.mark.parametrize("start", ["photos.example", "own.example"])
@pytest.mark.parametrize("target", ["http://inside.example/", "//own.example@inside.example/", "file:///a"])
def test_redirects_are_checked_too(net, start, target):
    net.names["inside.example"] = ["10.0.0.1"]
    net.server.routes["/a"] = redirect(target)
    with pytest.raises(Unusable, match=r"public address|http or https"):
        net.fetch(f"http://{start}/a")
    assert len(net.server.calls) == 1


def test_the_users_endpoint_is_trusted_for_its_own_host_only(net):
    net.names = {"own.example": ["10.0.0.1"], "a.own.example": ["10.0.0.1"]}
    assert net.fetch("http://own.example/photo/1.jpg") == jpeg(1)
    with pytest.raises(Unusable, match="public address"):
        net.fetch("http://a.own.example/photo/1.jpg")


def test_the_certificate_is_checked_against_the_name(net, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("photos.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    net.names["other.example"] = [PUBLIC]
    with StandIn("commons", tls=context) as net.server:
        assert net.fetch("https://photos.example/photo/1.jpg") == jpeg(1)
        with pytest.raises(Unusable, match="certificate"):
            net.fetch("https://other.example/photo/1.jpg")
    assert net.dialled == [(PUBLIC, 443)] * 2


def test_a_proxy_is_asked_only_for_https_hosts_that_are_public_or_the_services(net, monkeypatch):
    tunnels = []

    def refuse(handler):
        tunnels.append(handler.path)
        handler.reply(status=502)

    monkeypatch.setattr(Handler, "do_CONNECT", refuse, raising=False)
    monkeypatch.setenv("ALL_PROXY", net.server.url)
    net.names["inside.example"] = ["10.0.0.1"]
    for link, reason in {
        "https://photos.example/": "proxy gave no connection",
        "https://a.service.example/": "proxy gave no connection",
        "http://photos.example/": "only https",
        "https://inside.example/": "public address",
        "https://notservice.example/": "does not resolve",
    }.items():
        with pytest.raises(Unusable, match=reason):
            net.fetch(link)
    assert (tunnels, net.server.calls) == (["photos.example:443", "a.service.example:443"], [])


def endless(start, more, interval):
    def send(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + start)
        while not handler.server.closing.wait(interval):
            handler.wfile.write(more)

    return send


@pytest.mark.parametrize(
    ("route", "duration", "reason"),
    [
        (reply(b"x", headers={"Content-Length": 10**10}), 60, "larger than 1 MB"),
        (endless(b"\r\n", bytes(100_000), 0), 60, "larger than 1 MB"),
        (
            reply(gzip.compress(bytes(5_000_000)), headers={"Content-Encoding": "gzip"}),
            60,
            "larger than 1 MB",
        ),
        (endless(b"\r\n", b"x", 0.02), 0.2, "timed out"),
        (endless(b"Slow: ", b"x", 0.02), 0.2, "timed out"),
        (redirect("/a"), 60, "more than 5 redirects"),
        (reply(status=404), 60, "HTTP 404"),
    ],
)
def test_downloads_are_bounded(net, route, duration, reason):
    net.server.routes["/a"] = route
    with pytest.raises(Unusable, match=reason):
        net.fetch("http://photos.example/a", size=10**6, duration=duration)
