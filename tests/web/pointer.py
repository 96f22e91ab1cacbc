"""Using the task page as a person would. Points are in the photo's pixels."""

import time


def ready(page):
    page.wait_for_selector("#none:enabled")
    return page


def on_screen(page, x, y):
    frame, (width, height) = page.locator("#canvas").bounding_box(), page.evaluate("editor.viewport.size")
    return frame["x"] + x * frame["width"] / width, frame["y"] + y * frame["height"] / height


def drag(page, x1, y1, x2, y2):
    ready(page).mouse.move(*on_screen(page, x1, y1))
    page.mouse.down()
    page.mouse.move(*on_screen(page, x2, y2), steps=2)
    page.mouse.up()


def touch(page, *fingers):
    """Each finger is (x1, y1, x2, y2)."""
    session = ready(page).context.new_cdp_session(page.context.pages[0])
    starts, ends = ([on_screen(page, *finger[at : at + 2]) for finger in fingers] for at in (0, 2))
    for kind, points in (("touchStart", starts), ("touchMove", ends), ("touchEnd", [])):
        points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def until(page, condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        page.wait_for_timeout(20)
    return result


class Tasks:
    """The task page in its frame on the owner's page, to be used as a page is."""

    def __init__(self, page):
        self.mouse, self.keyboard, self.context, self.close = (
            page.mouse,
            page.keyboard,
            page.context,
            page.close,
        )
        self._frame = page.wait_for_selector("#tasks[src]").content_frame()

    def __getattr__(self, name):
        return getattr(self._frame, name)
