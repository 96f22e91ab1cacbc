"""Flickr, through flickrapi."""

import json
import logging
import os
import time
from types import SimpleNamespace
from typing import Any

from flickrapi import FlickrAPI, FlickrError

from partloop.errors import PartloopError
from partloop.sources.base import Hit, Page
from partloop.sources.licences import permits
from partloop.sources.service import Options, Service
from partloop.sources.transport import Reply, TransientError

_PAGE = 500
_MOST_PAGES = 4000 // _PAGE
_OPENED = 1_072_915_200  # 2004, before the first upload.
_SIZES = ("url_l", "url_c", "url_z", "url_m")
_BAD_CREDENTIALS = (96, 97, 98, 100)
_BUSY = (0, 10, 105, 201)


def _creative_commons(version: str, codes: dict[int, str]) -> dict[int, tuple[str, str]]:
    return {
        number: (f"CC {code.upper()} {version}", f"https://creativecommons.org/licenses/{code}/{version}/")
        for number, code in codes.items()
    }


_LICENCES = {
    0: ("All rights reserved", ""),
    **_creative_commons("2.0", {1: "by-nc-sa", 2: "by-nc", 3: "by-nc-nd", 4: "by", 5: "by-sa", 6: "by-nd"}),
    7: ("No known copyright restrictions", "https://www.flickr.com/commons/usage/"),
    8: ("United States Government Work", "https://www.usa.gov/government-copyright"),
    9: ("CC0 1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    10: ("Public Domain Mark 1.0", "https://creativecommons.org/publicdomain/mark/1.0/"),
    **_creative_commons(
        "4.0", {11: "by", 12: "by-sa", 13: "by-nd", 14: "by-nc", 15: "by-nc-sa", 16: "by-nc-nd"}
    ),
}


class Flickr(Service):
    """A token holds a page number and the spans of upload dates still to search, the current one first."""

    title = "Flickr"
    endpoint = "https://api.flickr.com/services/rest/"
    domains = ("staticflickr.com", "flickr.com")
    _notice = "partloop uses the Flickr API, but SmugMug, Inc. does not endorse or certify it."

    def __init__(self, options: Options) -> None:
        super().__init__(options, calls_a_minute=60)
        key, secret = (os.environ.get(f"FLICKR_API_{part}", "").strip() for part in ("KEY", "SECRET"))
        if not (key and secret):
            raise PartloopError(
                "Flickr needs FLICKR_API_KEY and FLICKR_API_SECRET in the environment. "
                "New keys need a paid Flickr account; the sources commons and openverse need no key."
            )
        for talkative in ("oauthlib", "requests_oauthlib", "flickrapi"):  # The first two log the key.
            logging.getLogger(talkative).setLevel(logging.WARNING)
        self._api = FlickrAPI(key, secret, format="parsed-json", store_token=False)
        # Its own session has no bounds, loses Retry-After and logs the body of an error.
        self._api.flickr_oauth.session = SimpleNamespace(post=self._post)

    def _post(self, url: str, *, data: Any, auth: Any, timeout: None) -> Reply:
        return self._call("POST", data=data, auth=auth)

    def _page(self, query: str, token: str | None) -> Page:
        number, span, *later = json.loads(token or "[1, null]")
        photos = self._ask(query, number, span)
        following = None
        if number < min(int(photos["pages"]), _MOST_PAGES):
            following = json.dumps([number + 1, span, *later])
        elif number < int(photos["pages"]):
            first, last = span or (_OPENED, int(time.time()))
            middle = (first + last) // 2
            if first < last:
                following = json.dumps([1, [middle + 1, last], [first, middle], *later])
        hits = [self._read(photo) for photo in photos["photo"]]
        return Page(hits, following, str(span), json.dumps([1, *later]) if later else None)

    def _ask(self, query: str, number: int, span: list[int] | None) -> Any:
        allowed = [str(key) for key, (name, _) in _LICENCES.items() if permits(self._options.licences, name)]
        dates = {"min_upload_date": span[0], "max_upload_date": span[1]} if span else {}
        try:
            return self._api.photos.search(
                text=query,
                sort="relevance",
                safe_search=1,
                content_types=0,
                media="photos",
                license=",".join(allowed),
                extras=",".join(("license", "owner_name", *_SIZES)),
                per_page=_PAGE,
                page=number,
                **dates,
            )["photos"]
        except FlickrError as error:
            # Flickr's own words are left out, since they can quote the key.
            if error.code in _BUSY:
                raise TransientError("it is too busy") from None
            if error.code in _BAD_CREDENTIALS:
                raise PartloopError("Flickr did not accept FLICKR_API_KEY and FLICKR_API_SECRET") from None
            raise PartloopError(f"Flickr refused the search for {query!r} with error {error.code}") from None

    def _read(self, photo: Any) -> Hit:
        licence, licence_url = _LICENCES.get(int(photo.get("license") or 0), ("", ""))
        return self._hit(
            f"flickr/{photo['id']}",
            next(filter(None, map(photo.get, _SIZES)), None),
            author=photo.get("ownername"),
            licence=licence,
            licence_url=licence_url,
            page=f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}",
        )
