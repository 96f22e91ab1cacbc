"""Names for the frames of a video. A name holds its clip, so the two stay together in any label format."""

import re

_FRAME_NAME = re.compile(r"(.+)\.frame\d{6,}\.jpg", re.DOTALL)


def frame_name(clip: str, index: int) -> str:
    """The name of a clip's frame as a photo, such as `lunch.mp4.frame000120.jpg`."""
    return f"{clip}.frame{index:06d}.jpg"


def clip_of(name: str) -> str | None:
    """The clip in a name that `frame_name` made, or None for any other photo."""
    match = _FRAME_NAME.fullmatch(name)
    return match[1] if match else None
