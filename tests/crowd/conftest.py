import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowd.bench import Bench
from crowd.stand_in import StandIn


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr("partloop.web.crowd._FAREWELL_SECONDS", 0)
    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture
def mturk(monkeypatch, tmp_path):
    """A stand-in for MTurk, and an environment in which boto3 finds made-up keys and nothing else."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_MTURK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-key-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "absent"))
    monkeypatch.setattr("partloop.crowd.mturk.crowd._POLL_SECONDS", (0.005, 0.02))
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def let_pass(monkeypatch):
    """Moves the clock on by so many seconds."""
    passed, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(passed))
    return passed.append


@pytest.fixture
def pool():
    with ThreadPoolExecutor(50) as pool:
        yield pool


@pytest.fixture
def open_page(browser):
    """Opens a link in a browser of its own. A script error, or a request to another host, fails the test."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def open_page(link, phone=False, **options):
        screen = {"width": 390, "height": 760} if phone else {"width": 1280, "height": 800}
        contexts.append(browser.new_context(viewport=screen, has_touch=phone, is_mobile=phone, **options))
        contexts[-1].route(lambda url: not url.startswith("http://127.0.0.1:"), refuse)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
