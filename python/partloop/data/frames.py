"""Names for the frames of a video. A name holds its clip, so the two stay together in any label format."""

import re

# An export may add to the stem, to tell two equal names apart.
_FRAME_NAME = re.compile(r"(.+)\.frame([0-9]{6,})(?:[-_.][^/]*)?\.jpg", re.DOTALL)


def frame_name(clip: str, number: int) -> str:
    """The name of a clip's frame as a photo, such as `lunch.mp4.frame000120.jpg`."""
    return f"{clip}.frame{number:06d}.jpg"


def parse_frame_name(name: str) -> tuple[str, int] | None:
    """The clip and the number in a name that `frame_name` made, or None for any other photo."""
    match = _FRAME_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def clip_of(name: str) -> str | None:
    """The clip in a name that `frame_name` made, or None for any other photo."""
    frame = parse_frame_name(name)
    return frame[0] if frame else None
