import os
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Under PARTLOOP_REQUIRE_DATA, a test that skips because its data or weights are "absent" fails."""
    report = yield
    if report.skipped and os.environ.get("PARTLOOP_REQUIRE_DATA") and "absent" in str(call.excinfo.value):
        report.outcome, report.longrepr = "failed", f"PARTLOOP_REQUIRE_DATA is set, but {call.excinfo.value}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Real photos and labels, whose licences keep them out of the repository."""
    folder = Path(os.environ.get("PARTLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set PARTLOOP_DATA to their folder")
    return folder


def _published(name):
    from partloop import PartloopError
    from partloop.backbone import open_backbone
    from partloop.backbone.catalogue import fetch_weights

    try:
        fetch_weights(name)
    except PartloopError:
        pytest.skip(f"{name} is absent and could not be fetched")
    return open_backbone(name, threads=1)


@pytest.fixture(scope="session")
def dinov2():
    """The network of deep features, fetched if need be."""
    from partloop.backbone import DEFAULT_BACKBONE

    return _published(DEFAULT_BACKBONE)


@pytest.fixture(scope="session")
def mobilenet():
    """The network of fast features, fetched if need be."""
    from partloop.backbone import FAST_BACKBONE

    return _published(FAST_BACKBONE)


@pytest.fixture(scope="session")
def launch_chromium():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield partial(playwright.chromium.launch, executable_path=chromium)


@pytest.fixture(scope="session")
def browser(launch_chromium):
    return launch_chromium()


@pytest.fixture(scope="session")
def examples():
    if "PARTLOOP_EXAMPLES" not in os.environ:
        pytest.skip("set PARTLOOP_EXAMPLES to the folder where examples/cpp is built, as .ci/run does")
    return Path(os.environ["PARTLOOP_EXAMPLES"])
