"""Photos and videos that are already on disk."""

import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from partloop.data.frames import frame_name, parse_frame_name
from partloop.errors import PartloopError
from partloop.photos import MAX_BYTES, find_photos
from partloop.sources.base import Fetched, Hit, Page, Unusable
from partloop.video import VideoError, distinct_frames, find_videos, frame_jpeg, is_video_name

log = logging.getLogger(__name__)
_MOST_LISTED = 20


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def file_stamp(hit: Hit) -> str:
    """Changes whenever the file behind a hit may have, so that it is read again."""
    path = Path(hit.location)
    try:
        frame = parse_frame_name(hit.location)
        status = (Path(frame[0]) if frame and not path.exists() else path).stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class LocalFiles:
    """Fetches hits whose location is a path. Its searches find nothing."""

    remote = False
    parallel = None

    def search(self, term: str, token: str | None = None) -> Page:
        return Page([])

    def fetch(self, hit: Hit) -> Fetched:
        path = Path(hit.location)
        try:
            if not path.exists() and (frame := parse_frame_name(hit.location)):
                return Fetched(frame_jpeg(Path(frame[0]), frame[1]))
            if not 0 < path.stat().st_size <= MAX_BYTES:
                raise Unusable(f"empty, or larger than {MAX_BYTES >> 30} GB")
            return Fetched(path.read_bytes())
        except OSError as error:
            raise Unusable(f"cannot be read: {error.strerror}") from error
        except VideoError as error:
            raise Unusable(str(error)) from error


class FolderSource(LocalFiles):
    """A subfolder named after a keyword holds its results; photos beside the subfolders serve every keyword.

    If no subfolder is named after any of `keywords`, the whole tree is one pool.
    A video gives its distinct frames.
    """

    def __init__(self, root: Path, keywords: Sequence[str], seed: int = 0) -> None:
        if not root.is_dir():
            raise PartloopError(f"the photo folder {root} does not exist, or is not a folder")
        self.root = root.absolute()
        self._keywords = {_plain(keyword) for keyword in keywords}
        self._seed = seed
        if not (names := self._names()):
            raise PartloopError(f"there are no photos in {root}")
        self._filed = self._subfolders(names) & self._keywords

    def other_keywords(self) -> list[str]:
        """The subfolders that no keyword claims, which can serve as background. A pool has none."""
        subfolders = self._subfolders(self._names())
        return sorted(subfolders - self._keywords) if subfolders & self._keywords else []

    def explain_unmatched(self, terms: Mapping[str, Sequence[str]]) -> str:
        """What serves the keywords that have no subfolder under any of their terms, or else ""."""
        names = self._names()
        subfolders = self._subfolders(names)
        unmatched = [keyword for keyword, own in terms.items() if subfolders.isdisjoint(map(_plain, own))]
        if not subfolders or not unmatched:
            return ""
        if subfolders.isdisjoint(self._keywords):
            outcome = "All the photos are used instead, as one pool"
        elif loose := sum("/" not in name for name in names):
            outcome = f"Only the photos beside the subfolders are used instead ({loose})"
        else:
            outcome = f"No photos will be found for {' or '.join(unmatched)}"
        tops = sorted({_printable(name.partition("/")[0]) for name in names if "/" in name})
        more = f" and {len(tops) - _MOST_LISTED} more" if len(tops) > _MOST_LISTED else ""
        return (
            f"No subfolder of {self.root} is named {' or '.join(unmatched)}; "
            f"it has {', '.join(tops[:_MOST_LISTED])}{more}. {outcome}."
        )

    def draws_on_pile(self, terms: Sequence[str]) -> bool:
        """Whether no subfolder is named after any of these terms."""
        return self._filed.isdisjoint(map(_plain, terms))

    def in_pile(self, name: str) -> bool:
        """Whether no keyword's subfolder says what this photo shows."""
        return not self._filed or "/" not in name

    def pile(self) -> list[Hit]:
        """The photos that serve every keyword."""
        return self._hits([name for name in self._names() if self.in_pile(name)])

    def search(self, term: str, token: str | None = None) -> Page:
        names = self._names()
        parts = [names]
        if self._subfolders(names) & self._keywords:
            wanted = _plain(term)
            filed = [name for name in names if "/" in name and _plain(name.partition("/")[0]) == wanted]
            parts = [filed, [name for name in names if "/" not in name]]
        return Page([hit for part in parts for hit in self._hits(part)])

    def _hits(self, names: list[str]) -> list[Hit]:
        # Each name has its own rank, so photos that are added later leave the others' order alone.
        ranked = sorted(self._with_frames(names), key=self._rank)
        return [Hit(_printable(name), str(self.root / name)) for name in ranked]

    def _names(self) -> list[str]:
        paths = find_photos([self.root]) + find_videos(self.root)
        return [path.relative_to(self.root).as_posix() for path in paths]

    def _with_frames(self, names: list[str]) -> set[str]:
        """The names, with each video's replaced by those of its distinct frames."""
        clips = {name for name in names if is_video_name(name.rpartition("/")[2])}
        photos = set(names) - clips
        for clip in sorted(clips):
            try:
                photos.update(frame_name(clip, number) for number in distinct_frames(self.root / clip))
            except VideoError as error:
                log.warning("Skipped: %s", error)
        return photos

    def _rank(self, name: str) -> bytes:
        return hashlib.sha256(os.fsencode(f"{self._seed}/{name}")).digest()

    @staticmethod
    def _subfolders(names: list[str]) -> set[str]:
        return {_plain(top) for top in {name.partition("/")[0] for name in names if "/" in name}}


def _printable(name: str) -> str:
    """A file name need not be UTF-8, but the store and the exports need text."""
    return os.fsencode(name).decode(errors="backslashreplace")
