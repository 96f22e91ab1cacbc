"""What the task page sends back. Anyone may have written it, so all of it is checked."""

from pydantic import BaseModel, ConfigDict, Field

from partloop.crowd.gallery import shown_size
from partloop.data.boxes import Box
from partloop.data.labels import Answer
from partloop.errors import PartloopError

MOST_BOXES = 200


class Refusal(PartloopError):
    """Said to a worker, whose request would fail again if it were repeated."""


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    ticket: str = Field(max_length=64)
    loaded: tuple[int, int]
    """The size of the picture that the browser had decoded: (0, 0) until it has."""
    boxes: tuple[Box, ...] | None = Field(max_length=MOST_BOXES)
    """In the photo's pixels. Empty means "no object", and None a skip."""

    def answer(self, image: str, category: str, worker: str, size: tuple[int, int]) -> Answer | None:
        """None for a skip."""
        if self.boxes is None:
            return None
        if self.loaded != shown_size(size):
            raise Refusal("The photo had not loaded when this answer was given.")
        for x1, y1, x2, y2 in self.boxes:
            if not (0 <= x1 < x2 <= size[0] and 0 <= y1 < y2 <= size[1]):
                raise Refusal("A box is empty or lies outside the photo.")
        return Answer(image, category, worker, self.boxes, size)
