"""Video files and cameras, through OpenCV. Frames come out upright, as 8-bit RGB."""

from partloop.video.opencv import VideoError, has_opencv
from partloop.video.reader import Frame, Video, is_camera, is_video_name
from partloop.video.sampling import distinct_frames, frame_jpeg
from partloop.video.writer import check_video_output, video_writer

__all__ = [
    "Frame",
    "Video",
    "VideoError",
    "check_video_output",
    "distinct_frames",
    "frame_jpeg",
    "has_opencv",
    "is_camera",
    "is_video_name",
    "video_writer",
]
