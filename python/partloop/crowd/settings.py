"""The settings of the crowds that are made of real people."""

from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

from partloop.errors import PartloopError

_URL = r"^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$"


class CrowdSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    host: str = Field(
        default="127.0.0.1", min_length=1, description="Where the task page listens. This computer only."
    )
    port: int = Field(default=0, ge=0, le=65535, description="Its port. 0 picks a free one and keeps to it.")
    public_url: str = Field(
        default="", pattern=_URL, description="Where workers reach it, if it is behind an HTTPS proxy."
    )
    task_timeout_seconds: float = Field(
        default=180, gt=0, description="A task that is held this long returns to the queue."
    )
    patience_seconds: float = Field(
        default=60, gt=0, description="How long people with nothing left to answer wait for someone else."
    )
    photos_per_payment: int = Field(
        default=10, ge=1, le=200, description="Photos in one HIT, or in one paid visit to the task page."
    )
    seconds_per_photo: float = Field(
        default=8, gt=0, description="Your estimate of the work, for the implied hourly wage."
    )
    web_pay_cents: int = Field(
        default=0, ge=0, description="What your panel pays for one visit. 0 is an unpaid team."
    )
    web_fee_percent: float = Field(
        default=42.8, ge=0, description="The panel's fee on top. Prolific: 42.8, or 33.3 for academics."
    )
    completion_code: str = Field(
        default="", pattern=r"^[\w-]*$", description="Prolific's completion code, given after each visit."
    )
    mturk_pay_cents: int = Field(default=25, ge=1, description="The reward for one HIT, before fees.")
    mturk_production: bool = Field(default=False, description="Spend real money. Otherwise use the sandbox.")
    mturk_endpoint: str = Field(default="", pattern=_URL, description="Another server with MTurk's API.")
    mturk_lifetime_hours: float = Field(
        default=24, ge=0.01, le=24 * 30, description="A HIT that nobody takes expires after this long."
    )

    def check(self, kind: str, budget_cents: int | None) -> None:
        """Refuse, before anyone is paid, settings that do not suit this kind of crowd."""
        paid = kind == "mturk" or (kind == "web" and self.web_pay_cents > 0)
        if paid and budget_cents is None:
            raise PartloopError(
                f"the {kind} crowd is paid, so it needs a budget: give `init` --budget DOLLARS,"
                " or set budget in partloop.toml"
            )
        if kind == "web" and self.completion_code and not paid:
            raise PartloopError(
                "a completion_code means that workers are paid: set web_pay_cents to the study's reward,"
                " so that the budget can count it"
            )
        if kind == "mturk" and self.mturk_production and urlsplit(self.public_url).scheme != "https":
            raise PartloopError(
                "MTurk's workers load the photos from this computer: put it behind HTTPS and set public_url"
            )
