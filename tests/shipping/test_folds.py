from dataclasses import replace

import numpy as np
from PIL import Image

import partloop
from partloop.data.frames import frame_name
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector.folds import fold_groups


def test_frames_of_a_clip_are_not_scored_by_a_model_that_saw_the_clip(tmp_path):
    """The boxes hold only noise, which can be recognised in another frame but cannot be learnt."""
    random, frames = np.random.default_rng(0), []
    for clip in range(6):
        noise = Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).resize((160, 160))
        box = Annotation("thing", (20 + 8 * clip, 40, 84 + 8 * clip, 104))
        for number in range(4):
            path = tmp_path / frame_name(f"{clip}.mp4", number)
            noise.save(path, quality=90 + number)
            frames.append(LabelledPhoto(path.name, path, 160, 160, [box]))

    def cross_validated(photos):
        return partloop.train(Labels(["thing"], photos), "hog", threads=1).info()["cross_validated"]["ap75"]

    alone = [replace(frame, name=str(index), group=None) for index, frame in enumerate(frames)]
    assert cross_validated(frames) < 0.3 < 0.7 < cross_validated(alone)


def test_the_only_clip_is_cut_into_stretches():
    box = Annotation("thing", (0, 0, 9, 9))
    frames = [LabelledPhoto(frame_name("a.mp4", number), annotations=[box]) for number in range(8)]
    groups = fold_groups([LabelledPhoto("empty.jpg"), *frames[::-1]], "thing")
    assert groups[0] == 0 and groups[1::2] == groups[2::2] and len(set(groups)) == 5
    assert fold_groups([LabelledPhoto("other.jpg", annotations=[box]), *frames], "thing") == [0] + [1] * 8
