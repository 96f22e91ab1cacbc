"""The contact address that Wikimedia asks every client to send."""

import re

from partloop.errors import PartloopError

ADVICE = (
    "Wikimedia throttles clients that give no contact: set `contact` in partloop.toml to your e-mail address."
)


def contact_question(spec: str) -> str:
    """What to ask a user who chose the source `spec` and gave no contact, or "" if it wants none."""
    if spec.strip().lower() not in ("commons", "openverse"):
        return ""
    return (
        "Wikimedia throttles or refuses clients that give no contact. It is sent with each request.\n"
        "Your e-mail address or web page (Enter to skip)"
    )


def check_contact(contact: str) -> str:
    """Returns it stripped. Raises PartloopError unless it is an e-mail address, a link or empty."""
    if contact.strip() and not re.search(r"\S@\S|https?://[\w\[]", contact, re.IGNORECASE):
        raise PartloopError(f"contact must be your e-mail address or web page, not {contact!r}")
    return contact.strip()
