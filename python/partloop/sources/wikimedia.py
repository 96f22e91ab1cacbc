"""Wikimedia's file addresses. It throttles requests for originals, so only thumbnails are fetched."""

import re
from urllib.parse import unquote, urlsplit

WIDTHS = (960, 500, 330, 250, 120)
"""The standard thumbnail widths that are of use. Any other width is refused."""
_ORIGINAL = re.compile(r"(/wikipedia/[\w-]+)/([0-9a-f]/[0-9a-f]{2})/([^/]+)")
_LONGEST_NAME = 160  # Bytes. Past this, MediaWiki calls the thumbnail "thumbnail".


def is_original(url: str) -> bool:
    """Raises ValueError for a malformed link."""
    parts = urlsplit(url)
    uploaded = parts.hostname == "upload.wikimedia.org" and "/thumb/" not in parts.path
    return uploaded or bool(_ORIGINAL.fullmatch(parts.path))


def thumbnail_url(original: str, width: int | None) -> str:
    """The widest standard thumbnail that is narrower than the file, or "" if it can have none."""
    parts = urlsplit(original)
    path = _ORIGINAL.fullmatch(parts.path)
    chosen = next((standard for standard in WIDTHS if standard < width), None) if width else 500
    if not path or not chosen:
        return ""
    wiki, folder, name = path.groups()
    suffix = name.rpartition(".")[2].lower()
    short = name if len(unquote(name).encode()) <= _LONGEST_NAME else f"thumbnail.{suffix}"
    thumbnail = f"{chosen}px-{short}"
    if suffix in ("tif", "tiff"):
        thumbnail = f"lossy-page1-{thumbnail}.jpg"
    elif suffix not in ("jpg", "jpeg", "png", "gif"):
        thumbnail += ".png"
    return parts._replace(path=f"{wiki}/thumb/{folder}/{name}/{thumbnail}", query="").geturl()
