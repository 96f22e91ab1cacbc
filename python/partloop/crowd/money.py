"""What work costs, in whole cents."""

import logging
import math
from dataclasses import dataclass
from decimal import Decimal

from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Session

log = logging.getLogger(__name__)

_MTURK_FEE_PERCENT = 20
_FAIR_CENTS_AN_HOUR = 800  # Prolific's floor


def dollars(cents: float) -> str:
    return f"${cents / 100:,.2f}"


@dataclass(frozen=True, slots=True)
class Rate:
    """One payment, for a run of photos."""

    pay: int
    fee_percent: float
    photos: int

    @property
    def cost(self) -> int:
        """Pay and fee. The fee is rounded up, so that the budget is never passed."""
        return self.pay + math.ceil(self.pay * Decimal(str(self.fee_percent)) / 100)

    def announce(self, unit: str, seconds_per_photo: float, cents_left: int) -> None:
        hourly = self.pay * 3600 / (self.photos * seconds_per_photo)
        log.info(
            f"Each {unit} of {self.photos} photos pays {dollars(self.pay)} and costs {dollars(self.cost)}"
            f" with fees: {dollars(hourly)} an hour at {seconds_per_photo:g} s a photo. The"
            f" {dollars(cents_left)} left in the budget buys at most {cents_left // self.cost} of them."
        )
        if hourly < _FAIR_CENTS_AN_HOUR:
            log.warning(f"That wage is under {dollars(_FAIR_CENTS_AN_HOUR)} an hour. Consider paying more.")


def mturk_rate(settings: CrowdSettings) -> Rate:
    return Rate(settings.mturk_pay_cents, _MTURK_FEE_PERCENT, settings.photos_per_payment)


def rehearsal_cents(settings: CrowdSettings) -> int:
    """What a replayed or simulated answer counts against a budget: its price on MTurk."""
    rate = mturk_rate(settings)
    return math.ceil(rate.cost / rate.photos)


def visit_reference(session: Session) -> str:
    """Names the payment for a visit. It holds the secret of the visit's link, so it is never shown."""
    return f"visit/{session.id}"
