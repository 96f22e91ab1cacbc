"""Video files and cameras, through OpenCV. Frames come out upright, as 8-bit RGB."""

from partloop.video.opencv import VideoError
from partloop.video.reader import Frame, Video, VideoSource, find_videos, is_camera, is_video_name
from partloop.video.sampling import distinct_frames, frame_jpeg
from partloop.video.writer import check_video_output, video_writer

__all__ = [
    "Frame",
    "Video",
    "VideoError",
    "VideoSource",
    "check_video_output",
    "distinct_frames",
    "find_videos",
    "frame_jpeg",
    "is_camera",
    "is_video_name",
    "video_writer",
]
