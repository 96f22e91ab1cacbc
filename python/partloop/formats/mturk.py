"""Mechanical Turk batch results of the `crowd-bounding-box` form."""

from datetime import datetime, timedelta

from partloop.data.boxes import Box
from partloop.formats import geometry
from partloop.formats.locate import name_parts
from partloop.formats.parsing import number, parse_json, size_of
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.sheet import Sheet
from partloop.formats.submissions import Submission, match_questions
from partloop.photos import is_photo_name

Drawing = tuple[list[tuple[str, Box]], tuple[int, int] | None]


def is_header(keys: list[str]) -> bool:
    return "workerid" in keys and all(
        any(key.startswith(side) for key in keys) for side in ("input", "answer")
    )


def _drawing(cell: str, where: str) -> Drawing:
    """The labelled boxes and the photo's size, from `taskAnswers`, the element's value or its boxes."""
    answer = parse_json(cell, where)
    if isinstance(answer, list) and all("left" in item for item in answer):
        answer = {"boundingBoxes": answer}
    forms = answer if isinstance(answer, list) else [answer]
    for element in (*forms, *(value for form in forms for value in form.values())):
        if isinstance(element, dict) and "boundingBoxes" in element:
            drawn = element["boundingBoxes"]
            boxes = [
                (
                    str(item.get("label") or ""),
                    geometry.from_corner(*(number(item[key]) for key in ("left", "top", "width", "height"))),
                )
                for item in (parse_json(drawn, where) if isinstance(drawn, str) else drawn)
            ]
            photo = element.get("inputImageProperties") or {}
            return boxes, size_of(photo.get("width"), photo.get("height"))
    raise ValueError("the answer has no boundingBoxes")


def read_submissions(sheet: Sheet, repairs: Repairs) -> list[Submission]:
    def ending(*ends: str) -> str:
        found = [key for key in sheet.keys if key.startswith("answer") and key.endswith(ends)]
        if len(found) > 1:
            raise ValueError("each row answers for several photos; give each photo its own row")
        return found[0] if found else ""

    drawn = ending("boundingboxes") or ending("taskanswers") or ending("annotationdata")
    if not drawn:
        raise ValueError("these MTurk results have no Answer.*.boundingBoxes or Answer.taskAnswers column")
    width, height = ending("imagepropertieswidth"), ending("imagepropertiesheight")
    dated, image_key = [], ""
    for cells in sheet.rows():
        row = dict(zip(sheet.keys, cells, strict=False))
        if sum(map(bool, cells)) <= 2 and not row["workerid"]:
            repairs.add(Repair.NOT_DATA, f"line {sheet.line}")
            continue
        image_key = image_key or _image_column(row)
        image = row[image_key]
        if row.get("assignmentstatus", "").lower() == "rejected" or row.get("reject") or not row[drawn]:
            repairs.add(Repair.REJECTED, image or f"line {sheet.line}")
            continue
        if not (image and row["workerid"]):
            raise ValueError("the photo or the WorkerId is missing")
        boxes, size = _drawing(row[drawn], f"{sheet.path}, line {sheet.line}")
        if not size and width and height:
            size = sheet.size(row[width], row[height])
        submission = Submission(image, row["workerid"], boxes, size, row.get("inputcategory") or None)
        dated.append((_time(row.get("submittime", "")), submission))
    if all(time for time, _ in dated):
        dated.sort(key=lambda pair: pair[0] or datetime.min)
    return match_questions([submission for _, submission in dated])


def _image_column(row: dict[str, str]) -> str:
    inputs = [key for key in row if key.startswith("input")]
    usual = [key for key in inputs if key in ("inputimageurl", "inputimage")]
    photos = [key for key in inputs if is_photo_name(name_parts(row[key])[-1])]
    named = [key for key in inputs if any(word in key for word in ("image", "img", "photo", "url"))]
    return (usual or photos or named or inputs)[0]


def _time(text: str) -> datetime | None:
    """As in `Thu Nov 21 00:24:22 PST 2019`."""
    try:
        _, month, day, clock, zone, year = text.split()
        months = "JanFebMarAprMayJunJulAugSepOctNovDec"
        time = datetime.fromisoformat(f"{year}-{months.index(month) // 3 + 1:02}-{day:0>2}T{clock}")
    except ValueError:
        return None
    return time - timedelta(hours=zone.endswith("DT"))
