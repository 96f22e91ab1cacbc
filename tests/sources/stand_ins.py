"""Commons, Openverse and Flickr on loopback, with their paging, caps and errors."""

import gzip
import json
import re
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from sources.pictures import encode, jpeg, picture

KEY, SECRET = "key-0123456789abcdef", "secret-fedcba"
THUMBNAIL_WIDTHS = (20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840)
ORIGINALS, THUMBNAILS = "/wikipedia/commons/a/ab", "/wikipedia/commons/thumb/a/ab"
# Each licence as Commons, Openverse and Flickr spell it.
LICENCES = {
    "by": ("CC BY 4.0", "by", 11),
    "by-nc": ("CC BY-NC 4.0", "by-nc", 14),
    "by-nd": ("CC BY-ND 4.0", "by-nd", 13),
}


@dataclass
class Item:
    id: int
    link: str = ""
    licence: str = "by"
    page: str = ""
    width: int | None = None
    """Puts the file on Wikimedia's upload host, at this width."""
    renders: bool = True
    facts: dict | None = None


@dataclass
class Call:
    path: str
    query: dict
    headers: dict
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.query = dict(parse_qsl(form or parts.query))
        self.server.calls.append(Call(parts.path, self.query, dict(self.headers), time.monotonic()))
        with suppress(OSError):
            self.server.route(parts.path)(self)

    do_POST = do_GET

    def reply(self, content=b"", status=200, headers=None):
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
            if "gzip" in self.headers.get("Accept-Encoding", ""):
                content, headers = gzip.compress(content, 1), {"Content-Encoding": "gzip", **(headers or {})}
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def reply(*arguments, **options):
    return lambda handler: handler.reply(*arguments, **options)


def redirect(location):
    return reply(status=302, headers={"Location": location})


def hang(handler):
    handler.server.closing.wait()


def hang_up(handler):
    handler.close_connection = True


class StandIn(ThreadingHTTPServer):
    """`results` maps a query to its items. `routes` answer a path always, and `faults` once each."""

    def __init__(self, service, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.service = service
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.endpoint = f"{self.url}/api"
        self.results = defaultdict(list)
        self.routes = {"/api": getattr(self, service)}
        self.faults = defaultdict(deque)
        self.calls = []
        self.pager = None
        """In place of real paging: from a page's number to its items, out of a claimed 100 pages."""
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def add(self, term, ids):
        self.results[term] += [Item(id) for id in ids]

    def calls_to(self, prefix):
        return [call for call in self.calls if call.path.startswith(prefix)]

    def route(self, path):
        if self.faults[path]:
            return self.faults[path].popleft()
        if path in self.routes:
            return self.routes[path]
        if path.startswith(ORIGINALS):
            return reply(status=429, headers={"Retry-After": 600})
        if thumbnail := re.fullmatch(rf"{THUMBNAILS}/(\d+)\.jpg/(\d+)px-\1\.jpg", path):
            id, width = map(int, thumbnail.groups())
            item = next(item for items in self.results.values() for item in items if item.id == id)
            if width not in THUMBNAIL_WIDTHS or width >= item.width or not item.renders:
                return reply(status=400)
            return reply(encode(picture(id, (width, width * 3 // 4))))
        photo = re.fullmatch(r"/photo/(\d+)\.jpg", path)
        return reply(jpeg(int(photo[1]))) if photo else reply(status=404)

    def link(self, item, width=None):
        """As at Wikimedia, a file no wider than `width` has the original for its thumbnail."""
        if item.width and width and width < item.width:
            return f"{self.url}{THUMBNAILS}/{item.id}.jpg/{width}px-{item.id}.jpg"
        if item.width:
            return f"{self.url}{ORIGINALS}/{item.id}.jpg"
        return item.link or f"{self.url}/photo/{item.id}.jpg"

    def paged(self, items, start, size):
        if self.pager:
            return self.pager(start // size + 1), 100
        return items[start : start + size], -(-len(items) // size)

    def commons(self, handler):
        query = handler.query
        start, size = int(query.get("gsroffset", 0)), int(query["gsrlimit"])
        if not handler.headers["User-Agent"].startswith("partloop/"):
            return handler.reply(status=403)
        width = int(query.get("iiurlwidth", 0))
        if size > 50 or width not in (0, *THUMBNAIL_WIDTHS) or query["gsrnamespace"] != "6":
            return handler.reply(status=400)
        if start + size > 10_000:
            return handler.reply({"error": {"code": "cirrussearch-offset-too-large"}})
        found = self.results[query["gsrsearch"].removeprefix("filetype:bitmap ")]
        items, pages = self.paged(found, start, size)
        if width and not all(item.renders for item in items):
            return handler.reply({"error": {"code": "urlparamnormal", "info": "Could not normalize."}})
        body = {"batchcomplete": ""}
        if start + size < pages * size:
            body["continue"] = {"gsroffset": start + size, "continue": "gsroffset||"}
        for index, item in reversed(list(enumerate(items))):
            facts = {
                "Artist": f'<style>a{{}}</style><a href="/u">Cook &amp; {item.id}</a>'
                f'<span style="display: none;"><span>Cook</span> &amp; {item.id}</span>',
                "LicenseShortName": LICENCES[item.licence][0],
                "LicenseUrl": f"https://creativecommons.org/licenses/{item.licence}/4.0/",
                **(item.facts or {}),
            }
            facts = {name: facts[name] for name in query["iiextmetadatafilter"].split("|") if name in facts}
            info = {
                "url": self.link(item),
                "width": item.width or 4000,
                **({"thumburl": self.link(item, width)} if width else {}),
                "descriptionurl": item.page or f"https://commons.example/{item.id}",
                "extmetadata": {name: {"value": value} for name, value in facts.items()},
            }
            file = {"pageid": item.id, "index": start + index + 1, "imageinfo": [info]}
            body.setdefault("query", {"pages": {}})["pages"][item.id] = file
        handler.reply(body)

    def openverse(self, handler):
        number, size = int(handler.query["page"]), int(handler.query["page_size"])
        if size > 20 or number * size > 240:
            return handler.reply(status=401)
        items, pages = self.paged(self.results[handler.query["q"]], (number - 1) * size, size)
        results = [
            {
                "id": item.id,
                "url": self.link(item),
                "width": item.width,
                "creator": f"Cook & {item.id}",
                "license": LICENCES[item.licence][1],
                "license_version": "4.0",
                "license_url": f"https://creativecommons.org/licenses/{item.licence}/4.0/",
                "foreign_landing_url": item.page or f"https://host.example/{item.id}",
            }
            for item in items
        ]
        handler.reply({"page_count": pages, "results": results})

    def flickr(self, handler):
        query, signature = handler.query, handler.headers["Authorization"]
        if f'oauth_consumer_key="{KEY}"' not in signature:
            return handler.reply({"stat": "fail", "code": 100, "message": f"Invalid API Key ({signature})"})
        size = min(int(query["per_page"]), 500)
        first, last = int(query.get("min_upload_date", 0)), int(query.get("max_upload_date", 2**40))
        found = [item for item in self.results[query["text"]] if first <= 1.2e9 + item.id * 1e4 <= last]
        items, pages = self.paged(found, min((int(query["page"]) - 1) * size, 4000 - size), size)
        photos = [
            {
                "id": str(item.id),
                "owner": "1@N00",
                "ownername": f"Cook & {item.id}",
                "license": str(LICENCES[item.licence][2]),
                "url_l" if item.id % 2 else "url_m": self.link(item),
            }
            for item in items
        ]
        handler.reply({"stat": "ok", "photos": {"pages": pages, "photo": photos}})
