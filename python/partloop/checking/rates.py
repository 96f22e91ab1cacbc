"""How common a kind of fault is in one set of labels."""

USUAL_RATE = 0.04
RATE_ITERATIONS = 10
"""Of expectation-maximisation, between a rate and the probabilities of the faults."""
_PRIOR_BOXES = 50
_HIGHEST_RATE = 0.15


def estimate_rate(faults: float, boxes: float) -> float:
    """The share of boxes at fault, from their expected number. With few boxes it is near the usual rate."""
    return min(float((faults + USUAL_RATE * _PRIOR_BOXES) / (boxes + _PRIOR_BOXES)), _HIGHEST_RATE)
