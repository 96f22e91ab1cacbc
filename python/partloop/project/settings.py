"""A project's settings. All of them are checked before anyone is paid."""

import difflib
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from partloop.crowd.settings import CrowdSettings
from partloop.data.lists import split_names
from partloop.errors import PartloopError

SERVICES = ("commons", "openverse", "flickr")
LIVE_CROWDS = ("me", "web", "mturk", "label-studio")
WITH_SHEETS = {"first": 10, "candidates": 60}
"""The defaults where boxes are confirmed on sheets: few photos to draw on, and many to choose tiles from."""
PAPER = {
    "features": "hog",
    "strategy": "far",
    "questions": "one-category",
    "consensus": "paper",
    "answers_per_photo": 5,
    "negatives": "all",
    "first": 100,
    "candidates": 100,
    "patience": 0,
}
"""What `preset = "paper"` makes the default: Osawa and Yanai's loop as they describe it."""
MODEL = {"first": 150, "candidates": 100, "rounds": 1}
"""What `crowd = "model"` makes the default. Answers are cheap and training is not, so rounds are large."""


def _suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _listed(value: object) -> object:
    return split_names(value) if isinstance(value, str) else value


def _distinct(names: list[str]) -> list[str]:
    names = [name.strip() for name in names if name.strip()]
    seen = set()
    for name in names:
        if any(character < " " or "\ud800" <= character <= "\udfff" for character in name):
            raise ValueError(f"{name!r} holds a character that cannot be printed")
        if name.casefold() in seen:
            raise ValueError(f"{name!r} is there twice")
        seen.add(name.casefold())
    return names


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _uses_sheets(values: Mapping[str, Any]) -> bool:
    """Whether these settings, which are not yet checked, let the loop ask for boxes to be confirmed."""
    crowd = _word(str(values.get("crowd", "me")).partition(":")[0])
    able = crowd in ("me", "web") or (crowd == "simulated" and values.get("budget") is None)
    usual = all(_word(values.get(name, "auto")) == "auto" for name in ("questions", "strategy", "consensus"))
    return able and usual and not values.get("answers_per_photo")


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _dollars(value: object) -> object:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _one_of(plain: tuple[str, ...], with_path: tuple[str, ...]) -> AfterValidator:
    def check(value: str) -> str:
        kind, _, path = value.strip().partition(":")
        kind, path = kind.strip().lower(), path.strip()
        if kind in plain and not path:
            return kind
        if kind in with_path and path:
            return f"{kind}:{path}"
        forms = [*plain, *(f"{name}:PATH" for name in with_path)]
        raise ValueError(f"it must be one of {', '.join(forms)}, not {value!r}{_suggestion(kind, forms)}")

    return AfterValidator(check)


Names = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_distinct)]
Count = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0, le=2**31 - 1)]
Positive = Annotated[Count, Field(ge=1)]
_WORD = BeforeValidator(_word)


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, protected_namespaces=()
    )


class About(_Table):
    terms: Names = []
    """What to search for, in any script. With none, the category's name."""
    description: str = ""
    """Shown to workers: what counts, and how to box it."""


class Simulation(_Table):
    workers: Annotated[Positive, Field(le=10_000)] = 40
    """How many workers a simulated crowd has."""
    careless: float = Field(default=0.15, ge=0, le=1)
    """The share of them who answer without looking."""
    mistakes: float = Field(default=1.0, ge=0, le=2)
    """Scales the others' errors; 0 makes them perfect."""
    owner: bool = False
    """Simulate you labelling alone: one worker, who is shown suggestions and whose answer settles a photo."""


class Settings(_Table):
    version: Literal[1, 2] = 2
    """The format of this file. In format 1, the default features are deep."""
    categories: Annotated[Names, Field(min_length=1, max_length=1000)]
    """What to find. More may be added between runs."""
    preset: Annotated[Literal["none", "paper"], _WORD] = "none"
    """`paper` makes Osawa and Yanai's loop the default for the settings below."""
    source: Annotated[str, _one_of(SERVICES, ("folder",))] = "commons"
    """commons, openverse, flickr or folder:PATH. Relative paths start from this file's folder."""
    background: Names = []
    """Keywords whose photos serve only as negatives. With none, a lone category gets a few."""
    contact: str = ""
    """Your e-mail address or URL, sent to the photo service. Commons is 20 times faster with it."""
    endpoint: str = ""
    """Another address for the photo service's API."""
    licences: Annotated[Literal["open", "noncommercial", "any"], _WORD] = "open"
    """Which photos a service may give: open, noncommercial or any."""
    crowd: Annotated[str, _one_of((*LIVE_CROWDS, "model"), ("replay", "simulated"))] = "me"
    """me, web, mturk, label-studio, model, replay:ANSWERS or simulated:LABELS."""
    suggest: bool = False
    """With crowd me, OWL-ViT (613 MB) suggests boxes until there is a detector."""
    model_patches: Annotated[Count, Field(ge=16, le=576)] = 144
    """OWL-ViT's resolution when it draws boxes. 576 sees smaller objects, and takes five times as long."""
    budget: Annotated[Decimal | None, BeforeValidator(_dollars)] = Field(
        None, ge=0, le=10**7, decimal_places=2
    )
    """A hard cap in dollars, fees included. A paid crowd needs one."""
    max_answers: Positive | None = None
    """A cap on the answers bought for each category."""
    test: str = ""
    """Labelled photos to score each round on. With none, scores are estimated by cross-validation."""
    features: Annotated[Literal["fast", "deep", "hog"], _WORD] = "fast"
    """fast detects in real time; deep gets the most from few labels; hog needs no download."""
    backbone: str = ""
    """Another network for the detector: a name or an ONNX file. It makes deep the default features."""
    teacher: str = ""
    """For fast features: another network to judge the labels and to teach, in place of DINOv2."""
    first: Positive = 30
    """Photos taken for each category in the first round: by default 10 with sheets of tiles, and else 30."""
    candidates: Positive = 30
    """Photos taken for each category in each later round: by default 60 with sheets, and else 30."""
    rounds: Positive = 10
    """Where `partloop run` stops without --rounds."""
    patience: Count = 4
    """A category rests after this many rounds without improving; 0 means never."""
    strategy: Annotated[Literal["auto", "random", "near", "far"], _WORD] = "auto"
    """Which photos to ask about: auto, random, near or far."""
    questions: Annotated[Literal["auto", "one-category"], _WORD] = "auto"
    """auto asks about whole photos and sheets of tiles, where the crowd can answer them; or one-category."""
    ranking: Annotated[Literal["auto", "name", "examples", "none"], _WORD] = "auto"
    """How an unsorted folder is searched: auto, name (by OWL-ViT, 613 MB), examples or none."""
    answers_per_photo: Annotated[Count, Field(le=100)] = 0
    """0 buys answers one at a time until the photo is settled."""
    consensus: Annotated[Literal["auto", "paper", "majority", "mean-shift"], _WORD] = "auto"
    """How answers are merged: auto, paper, majority or mean-shift."""
    min_tasks: Count = 0
    """Leave out workers with fewer answers than this; 10 gives the paper's experts."""
    negatives: Annotated[Literal["screened", "all"], _WORD] = "screened"
    """Which of the other keywords' photos are negatives: screened leaves out the doubtful ones."""
    seed: Count = 0
    """Fixes every random choice."""
    about: dict[str, About] = {}
    people: CrowdSettings = CrowdSettings()
    simulation: Simulation = Simulation()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = MODEL | values if _word(values.get("crowd")) == "model" else values
        values = PAPER | values if _word(values.get("preset")) == "paper" else values
        if values.get("version") == 1 or values.get("backbone"):
            values = {"features": "deep"} | values
        return WITH_SHEETS | values if _uses_sheets(values) else values

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name in self.about:
            if name not in self.categories:
                raise ValueError(f"[about.{name}] names no category{_suggestion(name, self.categories)}")
        folded = {name.casefold() for name in self.categories}
        if both := [name for name in self.background if name.casefold() in folded]:
            raise ValueError(f"{both[0]} is both a category and a background keyword")
        if self.max_answers and self.crowd != "me" and self.max_answers < self.answers_per_photo:
            raise ValueError(
                f"max_answers is under the {self.answers_per_photo} answers that one photo needs"
            )
        return self

    @property
    def budget_cents(self) -> int | None:
        return None if self.budget is None else int(self.budget * 100)

    @property
    def crowd_kind(self) -> str:
        return self.crowd.partition(":")[0]

    @property
    def is_rehearsal(self) -> bool:
        """Whether the answers are replayed or simulated."""
        return self.crowd_kind in ("replay", "simulated")

    def terms(self, keyword: str) -> list[str]:
        terms = self.about.get(keyword, About()).terms
        return [keyword, *terms] if self.source.startswith("folder:") else terms or [keyword]


TABLES: dict[str, type[BaseModel]] = {"about": About, "people": CrowdSettings, "simulation": Simulation}


def checked_settings(values: Mapping[str, Any]) -> Settings:
    """Raises one PartloopError that names every fault."""
    try:
        settings = Settings.model_validate(dict(values))
    except ValidationError as error:
        raise PartloopError("\n".join(_explain(fault) for fault in error.errors())) from None
    if settings.crowd_kind in LIVE_CROWDS:
        settings.people.check(settings.crowd, settings.budget_cents)
    return settings


def _explain(fault: Mapping[str, Any]) -> str:
    place = [str(part) for part in fault["loc"]]
    name = ".".join(place)
    if fault["type"] == "extra_forbidden":
        table = TABLES[place[0]] if len(place) > 1 else Settings
        homes = {"above the first [table]": Settings} | {f"under [{key}]": TABLES[key] for key in TABLES}
        for home, other in homes.items():
            if place[-1] in other.model_fields:
                return f"{name} is misplaced: {place[-1]} belongs {home.replace('about', 'about.CATEGORY')}"
        return f"there is no setting {name}{_suggestion(place[-1], table.model_fields)}"
    if fault["type"] == "missing":
        return f"{name} is missing"
    if fault["type"] == "value_error":
        return f"{name}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "too_short":
        return f"{name}: name at least one"
    choices = fault["ctx"]["expected"].split("'")[1::2] if fault["type"] == "literal_error" else []
    complaint = fault["msg"].replace("Input", "it", 1)
    return f"{name}: {complaint}, not {fault['input']!r}{_suggestion(str(fault['input']), choices)}"
