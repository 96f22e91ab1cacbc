"""What holds for a folder and for each service alike."""

import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from partloop.photos import read_photo
from partloop.sources import Collector, open_source
from sources.pictures import encode, jpeg, picture
from sources.stand_ins import StandIn, reply


@pytest.fixture(params=["folder", "commons", "openverse", "flickr"])
def world(request, tmp_path, connect):
    """`offer` files photos under a term; `collector` opens the source anew."""
    contents = []
    out = tmp_path / "photos"
    with StandIn("commons" if request.param == "folder" else request.param) as server:

        def offer(term, photos):
            (tmp_path / "in" / term).mkdir(parents=True, exist_ok=True)
            for content in photos:
                contents.append(content)
                (tmp_path / "in" / term / f"{len(contents)}.jpg").write_bytes(content)
                server.add(term, [len(contents)])
                server.routes[f"/photo/{len(contents)}.jpg"] = reply(content)

        def collector(**options):
            if request.param == "folder":
                source = open_source("folder:in", base=tmp_path, keywords=list(server.results))
            else:
                source = connect(server)
            return Collector(source, out, **options)

        yield SimpleNamespace(offer=offer, collector=collector, out=out)


def test_photos_are_stored_unchanged_under_their_hash(world):
    world.offer("ramen", map(jpeg, range(3)))
    harvest = world.collector().collect(["ramen"], 3)
    assert (harvest.shortfall, harvest.rejections) == (0, [])
    assert {path.read_bytes() for path in world.out.iterdir()} == set(map(jpeg, range(3)))
    for photo in harvest.photos:
        assert photo.file == hashlib.sha256((world.out / photo.file).read_bytes()).hexdigest()[:32] + ".jpg"
        assert (photo.width, photo.height) == (128, 96)


def test_a_cursor_goes_on_where_it_stopped_and_can_be_repeated(world):
    world.offer("ramen", map(jpeg, range(26)))
    at_once = world.collector().collect(["ramen"], 30)
    photos, cursor = [], None
    for _ in range(3):
        harvest = world.collector(known=photos).collect(["ramen"], 11, cursor)
        assert harvest == world.collector(known=photos).collect(["ramen"], 11, cursor)
        photos, cursor = photos + harvest.photos, harvest.cursor
    assert photos == at_once.photos
    assert (len(photos), harvest.shortfall, at_once.shortfall) == (26, 7, 4)


def test_photos_that_appear_later_are_found(world):
    world.offer("ramen", [jpeg(0)])
    first = world.collector().collect(["ramen"], 5)
    world.offer("ramen", [jpeg(1)])
    (photo,) = world.collector(known=first.photos).collect(["ramen"], 5, first.cursor).photos
    assert (world.out / photo.file).read_bytes() == jpeg(1)


def test_terms_in_any_script_take_turns(world):
    terms = ["ラーメン", "phở bò", "बिरयानी"]
    for index, term in enumerate(terms):
        world.offer(term, [jpeg(index * 10 + n) for n in range(3)])
    term_of = {jpeg(seed): seed // 10 for seed in range(30)}
    photos = world.collector().collect(terms, 6).photos
    assert [term_of[(world.out / photo.file).read_bytes()] for photo in photos] == [0, 1, 2, 0, 1, 2]


def test_copies_and_broken_files_are_dropped_with_reasons(world, tmp_path):
    test_photo = tmp_path / "held-out.png"
    picture(2, (640, 480)).save(test_photo)
    near = encode(picture(0, (96, 72)), quality=50)
    world.offer("ramen", [jpeg(0), jpeg(0), near, jpeg(1), jpeg(2), jpeg(3)[:900]])
    harvest = world.collector(test_photos=[test_photo]).collect(["ramen"], 6)
    reasons = sorted(rejection.reason for rejection in harvest.rejections)
    assert reasons[0] == "a copy of the test photo held-out.png"
    assert [reason[:11] for reason in reasons[1:]] == ["a duplicate", "a duplicate", "cannot read"]
    assert {path.name for path in world.out.iterdir()} == {photo.file for photo in harvest.photos}
    assert (len(harvest.photos), harvest.shortfall) == (2, 4)


def test_two_categories_share_one_file(world):
    world.offer("ramen", [jpeg(0)])
    world.offer("udon", [jpeg(0, quality=60)])
    ramen = world.collector().collect(["ramen"], 1)
    assert world.collector(known=ramen.photos).collect(["udon"], 1).photos == ramen.photos


def test_a_lost_or_damaged_file_is_restored(world):
    world.offer("ramen", map(jpeg, range(2)))
    lost, cut = photos = world.collector().collect(["ramen"], 2).photos
    (world.out / lost.file).unlink()
    (world.out / cut.file).write_bytes(b"")
    collector = world.collector(known=photos)
    assert not collector.restore(replace(lost, name=cut.name, location=cut.location))
    assert collector.restore(lost) and collector.restore(cut)
    assert {path.read_bytes() for path in world.out.iterdir()} == set(map(jpeg, range(2)))


def test_photos_are_stored_upright_without_exif(world):
    stored = picture(0, (160, 80))
    stored.paste("white", (0, 0, 40, 20))
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "a private name"})
    world.offer("ramen", [encode(stored, exif=exif)])
    (photo,) = world.collector().collect(["ramen"], 1).photos
    assert (photo.width, photo.height) == (80, 160)
    assert b"Exif" not in (world.out / photo.file).read_bytes()
    assert np.all(read_photo(world.out / photo.file)[2:38, 62:78] > 220)
