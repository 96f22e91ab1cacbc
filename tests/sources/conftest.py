import os
import socket
from dataclasses import replace

import pytest

from partloop.sources import Collector
from partloop.sources.commons import Commons
from partloop.sources.flickr import Flickr
from partloop.sources.openverse import Openverse
from partloop.sources.service import Options
from partloop.sources.transport import Limits
from sources.stand_ins import KEY, SECRET, StandIn

SERVICES = {"commons": Commons, "openverse": Openverse, "flickr": Flickr}


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No proxy, the stand-in's keys, and no look-up of any name: nothing here can leave loopback."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    monkeypatch.setenv("FLICKR_API_SECRET", SECRET)
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "not known")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture(params=SERVICES)
def server(request):
    with StandIn(request.param) as stand_in:
        yield stand_in


@pytest.fixture
def connect():
    def connect(server, licences="open", contact="owner@example.org", **limits):
        options = Options(contact, server.endpoint, licences, replace(Limits(backoff=0.001), **limits))
        return SERVICES[server.service](options)

    return connect


@pytest.fixture
def collector(server, connect, tmp_path):
    """Makes a collector on the stand-in, as a new process would."""
    return lambda **options: Collector(connect(server, **options), tmp_path / "photos")
