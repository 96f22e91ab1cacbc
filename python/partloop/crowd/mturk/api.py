"""The calls to MTurk. Each is safe to repeat, whether or not the attempt before it got through."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config

from partloop.crowd.settings import CrowdSettings
from partloop.errors import PartloopError

_PRODUCTION = "https://mturk-requester.us-east-1.amazonaws.com"
_SANDBOX = "https://mturk-requester-sandbox.us-east-1.amazonaws.com"
_CLOSURE = (
    "AWS announced that Mechanical Turk would close for good on 30 September 2026. Use the web crowd, with"
    " a team or a panel such as Prolific, or set mturk_endpoint to a server with the same API"
)
_CONFIG = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard", "max_attempts": 5})
_SECONDS_TO_WORK = 3600
_SECONDS_TO_APPROVAL = 24 * 3600  # Workers are paid even if partloop is never run again.


class RequestRefused(PartloopError):
    """MTurk understood a request and said no."""


@dataclass(frozen=True, slots=True)
class HitState:
    assignments: int
    over: bool
    """It has expired, and nobody is still at work on it."""


def choose_endpoint(settings: CrowdSettings) -> str:
    usual = os.environ.get("AWS_ENDPOINT_URL_MTURK") or os.environ.get("AWS_ENDPOINT_URL")
    chosen = settings.mturk_endpoint or usual
    if not chosen:
        return _PRODUCTION if settings.mturk_production else _SANDBOX
    if urlsplit(chosen).hostname == urlsplit(_PRODUCTION).hostname and not settings.mturk_production:
        raise PartloopError(f"{chosen} spends real money: set mturk_production = true if you mean to")
    return chosen


class Api:
    def __init__(self, settings: CrowdSettings) -> None:
        self.endpoint = choose_endpoint(settings)
        self._lifetime = round(settings.mturk_lifetime_hours * 3600)
        with self._explained():
            self._client: Any = boto3.Session().client(
                "mturk", region_name="us-east-1", endpoint_url=self.endpoint, config=_CONFIG
            )

    @contextmanager
    def _explained(self, *, unless: str | None = None) -> Iterator[None]:
        """`unless` matches a refusal which only means that the work was done before."""
        try:
            yield
        except exceptions.NoCredentialsError:
            raise PartloopError(
                "MTurk needs AWS keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
                f" Note that {_CLOSURE}"
            ) from None
        except exceptions.ClientError as error:
            reply: Any = error.response
            code = reply["Error"].get("Code", "")
            if code != "RequestError":  # Only the code: AWS's messages about bad keys quote the key.
                raise PartloopError(f"{self.endpoint} answered with the error {code}. {_CLOSURE}") from None
            reason = f"{reply['Error'].get('Message')} ({reply.get('TurkErrorCode')})"
            if not (unless and re.search(unless, reason)):
                raise RequestRefused(f"MTurk refused {error.operation_name}: {reason}") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            raise PartloopError(f"{self.endpoint} does not answer. {_CLOSURE}") from None
        except exceptions.BotoCoreError as error:
            raise PartloopError(f"cannot use MTurk: {error}") from None
        except KeyError:
            raise PartloopError(f"{self.endpoint} does not answer as MTurk did. {_CLOSURE}") from None

    def _pages(self, operation: str, field: str, **arguments: object) -> list[Any]:
        with self._explained():
            pages = self._client.get_paginator(operation).paginate(
                **arguments, PaginationConfig={"PageSize": 100}
            )
            return [item for page in pages for item in page[field]]

    def exclusion(self, name: str, workers: Set[str]) -> str:
        """The id of a qualification held by `workers`. Unlike a block, it does not mark their accounts."""
        name = f"partloop {hashlib.sha256(name.encode()).hexdigest()[:24]}"
        with self._explained(unless="AlreadyExists"):
            self._client.create_qualification_type(
                Name=name,
                Description="Keeps a requester's tasks from being offered again. It is not a rating.",
                QualificationTypeStatus="Active",
            )
        owned = self._pages(
            "list_qualification_types",
            "QualificationTypes",
            Query=name,
            MustBeRequestable=False,
            MustBeOwnedByCaller=True,
        )
        identity = next((kind["QualificationTypeId"] for kind in owned if kind["Name"] == name), None)
        if identity is None:
            raise PartloopError(f"MTurk does not list the qualification {name!r} yet; run again in a minute")
        with self._explained():
            for worker in sorted(workers):
                self._client.associate_qualification_with_worker(
                    QualificationTypeId=identity, WorkerId=worker, IntegerValue=1, SendNotification=False
                )
        return str(identity)

    def find(self, token: str) -> str | None:
        """The HIT that was posted with this token. MTurk itself forgets a token after a day."""
        hits = self._pages("list_hits", "HITs")
        return next((hit["HITId"] for hit in hits if hit.get("RequesterAnnotation") == token), None)

    def post(
        self, token: str, question: str, *, cents: int, assignments: int, exclusions: Sequence[str]
    ) -> str:
        requirements = [
            {
                "QualificationTypeId": identity,
                "Comparator": "DoesNotExist",
                "ActionsGuarded": "DiscoverPreviewAndAccept",
            }
            for identity in exclusions
        ]
        try:
            with self._explained():
                reply = self._client.create_hit(
                    Title="Draw boxes around objects in photos",
                    Description="Drag a box around each object of the named kind, or say that there is none.",
                    Keywords="image, photo, bounding box",
                    Question=question,
                    Reward=f"{cents // 100}.{cents % 100:02}",
                    MaxAssignments=assignments,
                    LifetimeInSeconds=self._lifetime,
                    AssignmentDurationInSeconds=_SECONDS_TO_WORK,
                    AutoApprovalDelayInSeconds=_SECONDS_TO_APPROVAL,
                    QualificationRequirements=requirements,
                    RequesterAnnotation=token,
                    UniqueRequestToken=token,
                )
                return str(reply["HIT"]["HITId"])
        except RequestRefused as refusal:
            if "HitAlreadyExists" not in str(refusal):
                raise
        if found := self.find(token):
            return found
        raise PartloopError("MTurk has a new HIT that it does not list yet; run again in a minute")

    def state(self, hit: str) -> HitState | None:
        """None once MTurk has disposed of the HIT, which it does after 120 days."""
        with self._explained(unless="HITDoesNotExist"):
            found = self._client.get_hit(HITId=hit)["HIT"]
            closed = found["HITStatus"] != "Assignable" and not found["NumberOfAssignmentsPending"]
            return HitState(found["MaxAssignments"], closed and found["Expiration"] <= datetime.now(UTC))
        return None

    def assignments(self, hit: str) -> list[Any]:
        return self._pages("list_assignments_for_hit", "Assignments", HITId=hit)

    def approve(self, assignment: str) -> None:
        with self._explained(unless="InvalidAssignmentState"):
            self._client.approve_assignment(AssignmentId=assignment)

    def extend(self, hit: str, token: str, more: int) -> None:
        with self._explained(unless="Duplicate|AlreadyExists"):
            self._client.update_expiration_for_hit(
                HITId=hit, ExpireAt=datetime.now(UTC).timestamp() + self._lifetime
            )
            self._client.create_additional_assignments_for_hit(
                HITId=hit, NumberOfAdditionalAssignments=more, UniqueRequestToken=token
            )

    def expire(self, hit: str) -> None:
        with self._explained():
            self._client.update_expiration_for_hit(HITId=hit, ExpireAt=datetime(2015, 1, 1, tzinfo=UTC))
