import logging
import signal
import subprocess
import sys
import time
import traceback

import pytest

from partloop.errors import PartloopError
from partloop.sources import Collector, check_contact, contact_question, open_source
from partloop.sources.cursor import Cursor
from partloop.sources.licences import permits
from partloop.sources.pace import Pace
from partloop.sources.wikimedia import thumbnail_url
from sources.pictures import encode, jpeg, notice, picture
from sources.stand_ins import KEY, ORIGINALS, SECRET, Item, StandIn, hang, hang_up, redirect, reply


def only(*services):
    return pytest.mark.parametrize("server", services, indirect=True)


def ids(found):
    return [int(entry.name.partition("/")[2]) for entry in found]


def test_credits_follow_each_photo(server, collector):
    server.add("ramen", [7])
    (photo,) = collector().collect(["ramen"], 1).photos
    assert photo.name == f"{server.service}/7"
    assert (photo.credit.author, photo.credit.licence) == ("Cook & 7", "CC BY 4.0")
    assert photo.credit.licence_url == "https://creativecommons.org/licenses/by/4.0/"
    assert photo.credit.page.startswith("https://")
    assert all(call.headers["User-Agent"].endswith(" (owner@example.org)") for call in server.calls)


@only("commons", "openverse")
def test_a_script_is_no_credit_page(server, collector):
    server.results["ramen"] = [Item(1, page="javascript:alert(1)")]
    assert collector().collect(["ramen"], 1).photos[0].credit.page == ""


@pytest.mark.parametrize(("level", "kept"), [("open", [1]), ("noncommercial", [1, 2]), ("any", [1, 2, 3])])
def test_other_licences_are_never_downloaded(server, collector, level, kept):
    server.results["ramen"] = [Item(1), Item(2, licence="by-nc"), Item(3, licence="by-nd")]
    harvest = collector(licences=level).collect(["ramen"], 3)
    assert ids(harvest.photos) == kept
    assert len(server.calls_to("/photo")) == len(kept)
    assert all("licence" in rejection.reason for rejection in harvest.rejections)


def test_licence_names():
    for name in ("CC0", "CC BY-SA 3.0 de", "cc-by-2.5", "Public domain", "PD-US", "GFDL 1.2", "Attribution"):
        assert permits("open", name)
    for name in ("", "All rights reserved", "CC BY-NC-SA 2.0", "CC BY-ND 4.0", "Fair use", "PDF"):
        assert not permits("open", name)


def test_a_search_that_repeats_for_ever_stops_promptly(server, collector):
    server.pager = lambda number: [Item(1), Item(2)] if number == 1 else [Item(3), Item(4)]
    harvest = collector().collect(["ramen"], 10)
    assert (ids(harvest.photos), harvest.shortfall) == ([1, 2, 3, 4], 6)
    assert len(server.calls_to("/api")) == 5


@pytest.mark.parametrize("target", ["/photo_unavailable.png", "/a.png"])
@pytest.mark.parametrize("content", [notice(), jpeg(99)], ids=["notice", "picture"])
def test_placeholders_and_web_pages_are_dropped(server, collector, tmp_path, target, content):
    server.add("ramen", range(1, 6))
    server.routes[target] = reply(content)
    server.routes["/photo/2.jpg"] = server.routes["/photo/4.jpg"] = redirect(target)
    server.routes["/photo/5.jpg"] = reply(b"<html>Gone</html>")
    harvest = collector().collect(["ramen"], 5)
    assert (ids(harvest.photos), ids(harvest.rejections)) == ([1, 3], [2, 4, 5])
    assert [rejection.reason[:11] for rejection in harvest.rejections] == ["a placehold"] * 2 + [
        "cannot read"
    ]


@only("openverse")
def test_a_moved_photo_is_kept_and_a_large_one_is_shrunk(server, collector):
    server.add("ramen", [1])
    server.routes.update({"/photo/1.jpg": redirect("/b"), "/b": reply(encode(picture(1, (2560, 1920))))})
    (photo,) = collector().collect(["ramen"], 1).photos
    assert (photo.width, photo.height) == (1280, 960)


def test_empty_pages_are_passed_over(server, collector):
    pages = {1: [[], [Item(1)]], 2: [[], []], 3: [[Item(2)]]}
    server.pager = lambda number: pages[number].pop(0) if number in pages else []
    assert ids(collector().collect(["ramen"], 5).photos) == [1, 2]


def test_no_results_is_a_shortfall(collector):
    assert collector().collect(["nothing"], 5).shortfall == 5


def test_paging_keeps_to_each_services_cap(server, connect, monkeypatch):
    monkeypatch.setattr(Pace, "wait", lambda *_: None)
    server.add("ramen", range(10_100))
    found = ids(Cursor().advance(connect(server).search, ["ramen"]))
    # Flickr's 4,000 is passed by splitting the dates.
    assert sorted(found) == list(
        range({"commons": 10_000, "openverse": 240, "flickr": 10_100}[server.service])
    )
    assert found[:240] == list(range(240))


def test_later_rounds_do_not_ask_for_a_page_again(server, collector):
    server.add("ramen", range(6))
    running = collector()
    running.collect(["ramen"], 3, running.collect(["ramen"], 3).cursor)
    assert len(server.calls_to("/api")) == 1


def test_operators_in_a_term_stay_text(server, collector):
    server.add('fish "&" chips "-fried" "OR" "insource:x" a', [1])
    assert ids(collector().collect(['fish & chips -fried OR insource:x "a'], 1).photos) == [1]


@pytest.mark.parametrize("path", ["/api", "/photo/1.jpg"])
def test_passing_faults_are_outlasted(server, collector, path):
    server.add("ramen", [1])
    cut_short = reply(b"{", headers={"Content-Length": 99, "Connection": "close"})
    server.faults[path] += [reply(status=500), reply(status=429), hang, hang_up, cut_short]
    assert ids(collector(attempts=8, silence=0.3).collect(["ramen"], 1).photos) == [1]
    assert not server.faults[path]


@only("flickr")
@pytest.mark.parametrize("path", ["/api", "/photo/1.jpg"])
def test_retry_after_is_obeyed(server, collector, path):
    server.add("ramen", [1])
    server.faults[path].append(reply(status=429, headers={"Retry-After": 1}))
    collector().collect(["ramen"], 1)
    refused, granted = server.calls_to(path)
    assert granted.time - refused.time >= 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (reply(status=429, headers={"Retry-After": 7200}), "pause of 120 minutes"),
        (reply(status=503), "HTTP 503"),
        (reply(status=403), "HTTP 403"),
        (reply(b"<html>Sign in to the network</html>"), "not a list of search results"),
        (reply({"unexpected": 1}), "not a list of search results"),
    ],
)
def test_a_failing_search_names_its_cause(server, collector, fault, message):
    server.routes["/api"] = fault
    with pytest.raises(PartloopError, match=message):
        collector().collect(["ramen"], 1)


@only("commons")
@pytest.mark.parametrize("status", [403, 503])
def test_an_outage_uses_up_no_results(server, collector, status):
    server.add("ramen", range(12))
    server.routes.update({f"/photo/{id}.jpg": reply(status=status) for id in range(2, 12)})
    with pytest.raises(PartloopError, match=f"cannot be downloaded .*HTTP {status}"):
        collector().collect(["ramen"], 8)
    server.routes = {"/api": server.commons}
    assert ids(collector().collect(["ramen"], 8).photos) == list(range(8))
    assert len(server.calls_to("/photo/0.jpg")) == 1


@only("commons", "openverse")
def test_wikimedia_is_never_asked_for_an_original(server, collector):
    widths = [4000, 961, 960, 800, 640, 501, 500, 331, 300, 200, 120]
    server.results["ramen"] = [*(Item(id, width=width) for id, width in enumerate(widths)), Item(11)]
    server.routes["/photo/11.jpg"] = redirect(f"{ORIGINALS}/11.jpg")
    harvest = collector().collect(["ramen"], 12)
    assert [photo.width for photo in harvest.photos] == [960, 960, 500, 500, 500, 500, 330, 330, 250, 120]
    assert ids(harvest.rejections) == [10, 11]
    assert not server.calls_to(ORIGINALS)


@pytest.mark.parametrize(
    ("name", "thumbnail"),
    [
        ("R%C4%81men.JPG", "500px-R%C4%81men.JPG"),
        ("a.tif", "lossy-page1-500px-a.tif.jpg"),
        ("a.webp", "500px-a.webp.png"),
        ("a" * 160 + ".png", "500px-thumbnail.png"),
    ],
)
def test_thumbnail_names(name, thumbnail):
    wiki = "https://upload.wikimedia.org/wikipedia/commons"
    assert thumbnail_url(f"{wiki}/3/3f/{name}?a=b", 800) == f"{wiki}/thumb/3/3f/{name}/{thumbnail}"


@only("commons")
def test_a_file_with_no_thumbnail_does_not_block_its_page(server, collector):
    server.results["ramen"] = [Item(id, width=300, renders=id != 1) for id in range(3)]
    harvest = collector().collect(["ramen"], 3)
    assert (ids(harvest.photos), ids(harvest.rejections)) == ([0, 2], [1])


@only("commons")
def test_the_credit_is_the_one_that_the_author_asks_for(server, collector):
    server.results["ramen"] = [Item(1, facts={"Attribution": "<b>Ramen Club</b><br>Kyoto"})]
    assert collector().collect(["ramen"], 1).photos[0].credit.author == "Ramen Club Kyoto"
    assert server.calls[0].headers["Accept-Encoding"] == "gzip"


@only("commons", "openverse")
@pytest.mark.parametrize("path", ["/api", "/photo/0.jpg"])
@pytest.mark.parametrize("contact", ["", "owner@example.org"])
def test_a_429_names_the_contact_and_a_long_pause_loses_nothing(server, collector, path, contact):
    server.add("ramen", range(3))
    server.faults[path].append(reply(status=429, headers={"Retry-After": 600}))
    with pytest.raises(PartloopError, match="pause of 10 minutes") as raised:
        collector(contact=contact).collect(["ramen"], 3)
    assert ("set `contact`" in str(raised.value)) == (not contact)
    assert len(server.calls_to(path)) == 1
    assert ids(collector().collect(["ramen"], 3).photos) == [0, 1, 2]


@only("commons")
def test_a_photo_that_is_unreachable_now_comes_in_the_next_round(server, collector):
    server.add("ramen", range(6))
    server.faults["/photo/0.jpg"] += [reply(status=503)] * 4
    first = collector().collect(["ramen"], 2)
    second = collector().collect(["ramen"], 2, first.cursor)
    assert (ids(first.photos), first.rejections, ids(second.photos)) == ([1, 2], [], [0, 3])
    assert second.photos[0].credit.author == "Cook & 0"


@only("commons")
@pytest.mark.parametrize(
    ("bad", "fault"), [([0], reply(status=429, headers={"Retry-After": 600})), (range(6), reply(status=500))]
)
def test_files_that_always_fail_stop_two_runs_at_most_and_are_not_lost(server, collector, bad, fault):
    server.add("ramen", range(12))
    server.routes.update({f"/photo/{id}.jpg": fault for id in bad})
    for _ in range(2):
        with pytest.raises(PartloopError, match="no result is lost"):
            collector(attempts=2).collect(["ramen"], 5)
    first = collector(attempts=2).collect(["ramen"], 5)
    second = collector(attempts=2).collect(["ramen"], 12, first.cursor)
    server.routes = {"/api": server.commons}
    third = collector().collect(["ramen"], 12, second.cursor)
    assert (first.shortfall, ids(third.photos)) == (0, list(bad))
    assert sorted(ids(first.photos + second.photos + third.photos)) == list(range(12))


@only("commons")
def test_downloads_get_only_the_webs_decoders(server, collector):
    kinds = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF"]
    server.add("ramen", range(len(kinds)))
    server.routes.update({f"/photo/{id}.jpg": reply(encode(picture(id), k)) for id, k in enumerate(kinds)})
    harvest = collector().collect(["ramen"], 7)
    assert (ids(harvest.photos), ids(harvest.rejections)) == ([0, 1, 2, 3], [4, 5, 6])


@only("commons")
def test_a_cursor_outlives_a_change_of_service(server, collector, connect, tmp_path):
    server.pager = lambda number: [Item(number)]
    cursor = collector().collect(["ramen"], 2).cursor
    with StandIn("openverse") as other:
        other.add("ramen", [7])
        assert ids(Collector(connect(other), tmp_path).collect(["ramen"], 1, cursor).photos) == [7]


def test_only_sources_that_use_wikimedia_ask_for_a_contact():
    assert [bool(contact_question(spec)) for spec in ("Commons", "openverse", "flickr", "folder:a")] == [
        True,
        True,
        False,
        False,
    ]
    assert (check_contact(" a@example.org "), check_contact("")) == ("a@example.org", "")


@only("openverse")
def test_dead_links_to_other_hosts_are_no_outage(server, collector):
    server.results["ramen"] = [*(Item(id, f"https://gone.example/{id}") for id in range(8)), Item(8)]
    harvest = collector().collect(["ramen"], 1)
    assert (ids(harvest.photos), len(harvest.rejections)) == ([8], 8)


@only("openverse")
def test_a_host_gets_two_downloads_at_once(server, collector):
    active, counts = [], []

    def slow(handler):
        active.append(handler)
        time.sleep(0.1)
        counts.append(len(active))
        active.pop()
        handler.reply(status=404)

    server.add("ramen", range(8))
    server.routes.update({f"/photo/{id}.jpg": slow for id in range(8)})
    collector().collect(["ramen"], 8)
    assert max(counts) == 2


def test_calls_keep_to_the_rate_limit(server, connect, monkeypatch):
    now = [0.0]
    clock = type("Clock", (), {"monotonic": lambda: now[0], "sleep": lambda s: now.append(now.pop() + s)})
    monkeypatch.setattr("partloop.sources.pace.time", clock)
    source = connect(server, contact="")
    for _ in range({"commons": 10, "openverse": 20, "flickr": 60}[server.service]):
        source.search("ramen")
    assert now[0] == 0
    source.search("ramen")
    assert now[0] >= 60


@only("commons")
def test_commons_works_without_a_contact_and_says_how_to_go_faster(server, collector, caplog):
    caplog.set_level(logging.INFO, "partloop")
    server.add("ramen", [1])
    assert ids(collector(contact="").collect(["ramen", "udon"], 2).photos) == [1]
    assert caplog.text.count("set `contact`") == 1
    assert "(" not in server.calls[0].headers["User-Agent"]


@only("commons")
def test_a_contact_cannot_add_a_header(server, connect):
    connect(server, contact="太郎@example.org\r\nX-Extra: 1").search("ramen")
    assert "X-Extra" not in server.calls[0].headers


@only("flickr")
@pytest.mark.parametrize("status", [200, 400, 500])
def test_keys_reach_no_log_or_error(server, collector, caplog, monkeypatch, status):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("FLICKR_API_KEY", f"wrong-{KEY}")
    if status != 200:
        server.routes["/api"] = lambda handler: handler.reply(handler.headers["Authorization"], status)
    with pytest.raises(PartloopError) as raised:
        collector().collect(["ramen"], 1)
    told = caplog.text + "".join(traceback.format_exception(raised.value))
    assert KEY not in told and SECRET not in told


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("bing", {}, "commons, openverse, flickr or folder:PATH"),
        ("folder:", {}, "folder:PATH"),
        ("flickr", {}, "FLICKR_API_KEY"),
        ("Commons", {"licences": "free"}, "open, noncommercial, any"),
        ("commons", {"contact": "me"}, "e-mail"),
        ("commons", {"endpoint": "example.org/api"}, "http"),
        ("commons", {"endpoint": "http://[example"}, "http"),
    ],
)
def test_bad_settings_fail_at_once(spec, settings, message, monkeypatch):
    monkeypatch.delenv("FLICKR_API_KEY")
    with pytest.raises(PartloopError, match=message):
        open_source(spec, **settings)


@only("commons")
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_download_resumes(server, collector, tmp_path, how):
    script = (
        "import sys, signal, pathlib; from partloop.sources import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "source = open_source('commons', endpoint=sys.argv[1])\n"
        "Collector(source, pathlib.Path(sys.argv[2])).collect(['ramen'], 8)"
    )
    server.add("ramen", range(8))
    server.faults["/photo/3.jpg"].append(hang)
    server.faults["/photo/6.jpg"].append(hang)
    command = [sys.executable, "-c", script, server.endpoint, tmp_path / "photos"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not server.calls_to("/photo/6") and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(how)
    server.calls.clear()
    harvest = collector().collect(["ramen"], 8)
    assert ids(harvest.photos) == list(range(8))
    assert {call.path for call in server.calls_to("/photo")} == {f"/photo/{id}.jpg" for id in (3, 6, 7)}
    assert {path.name for path in (tmp_path / "photos").iterdir()} == {photo.file for photo in harvest.photos}
