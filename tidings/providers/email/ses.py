"""Email by Amazon SES (API v2), with receipts through SNS."""

import asyncio
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import model_validator

from tidings.model.fields import OneOrMany, matching
from tidings.model.outcomes import (
    Accepted,
    Outcome,
    Reach,
    Receipt,
    Refused,
    Throttled,
    Unavailable,
)
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.aws.identity import Identity, NoCredentials
from tidings.providers.aws.sigv4 import Credentials, hash_of, signed_headers
from tidings.providers.base import Inquiry, WebhookRequest, has_key
from tidings.providers.details import clean
from tidings.providers.email.api import ID_KEY, EmailApi, EmailApiSpec, LookUpsFailing, present
from tidings.providers.email.base import Email, sender_trouble
from tidings.providers.email.bounces import bounce_kind
from tidings.providers.email.mime import to_mime
from tidings.providers.email.sns import TOPIC_ARN, Sns, endpoint
from tidings.providers.transport.body import Base64, Body, json_body
from tidings.providers.transport.guard import host_of, parse_url
from tidings.providers.transport.http import Token
from tidings.providers.transport.replies import Reply, dig, dig_list, dig_text, read_json

_ACCOUNT_ERRORS = {"AccountSuspendedException", "LimitExceededException", "SendingPausedException"}
# By name in lower case without separators: events and look-ups spell them differently.
_KINDS = {
    "send": Kind.SENT,
    "delivery": Kind.DELIVERED,
    "deliverydelay": Kind.DEFERRED,
    "bounce": Kind.SOFT_BOUNCE,
    "complaint": Kind.COMPLAINT,
    "reject": Kind.DROPPED,
    "renderingfailure": Kind.DROPPED,
    "open": Kind.OPENED,
    "click": Kind.CLICKED,
}
_NEVER_TRIED = {"OnAccountSuppressionList", "OnTenantSuppressionList", "EmailValidationSuppressed"}
# SES allows one call a second to message insights.
_INSIGHT_SECONDS = 1.0
_AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


class SesSpec(EmailApiSpec):
    region: Annotated[
        str, matching(r"^[a-z]{2,4}(-[a-z]+)+-\d+$", "write a region, such as eu-west-1")
    ]
    access_key_id: Token | None = None
    secret_access_key: Token | None = None
    session_token: Token | None = None
    configuration_set: str | None = None
    topic_arn: OneOrMany[
        Annotated[str, matching(TOPIC_ARN, "write it as arn:aws:sns:REGION:ACCOUNT:TOPIC")]
    ] = ()

    @model_validator(mode="after")
    def _both_keys(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("give both access_key_id and secret_access_key, or neither")
        return self


class Ses(EmailApi[SesSpec]):
    spec_type = SesSpec
    look_up_after = timedelta(hours=1)
    tenant_keys = (
        *("access_key_id", "secret_access_key", "session_token", "region", "from"),
        *("configuration_set", "topic_arn", "base_url"),
    )
    steering_keys = tuple(key for key in tenant_keys if key != "from")
    needed_tenant_keys = ("access_key_id", "secret_access_key")

    _next_insight_at = 0.0

    @classmethod
    def per_tenant_faults(cls, listed: Collection[str], spec: Mapping[str, Any]) -> Iterable[str]:
        steering = next((key for key in listed if key in cls.steering_keys), None)
        if steering and not all(has_key(spec, key) for key in cls.needed_tenant_keys):
            yield (
                f"with {steering}, list both access_key_id and secret_access_key, "
                "so that the server's own AWS keys or role are never used for it"
            )

    @classmethod
    def tenant_hosts(cls, spec: SesSpec) -> Iterable[tuple[str, str]]:
        yield from super().tenant_hosts(spec)
        if "region" in spec.per_tenant and not spec.base_url:
            yield "region", host_of(endpoint("email", spec.region))
        if "topic_arn" in spec.per_tenant and not _is_emulator(spec.base_url):
            for region in sorted({topic.split(":")[3] for topic in spec.topic_arn}):
                yield "topic_arn", host_of(endpoint("sns", region))

    @property
    def base_url(self) -> str:
        return self.spec.base_url or endpoint("email", self.spec.region)

    async def submit(self, email: Email, deadline: float) -> Outcome:
        groups = {"To": (email.to,), "Cc": email.cc, "Bcc": email.bcc}
        body = {
            "Destination": {
                f"{k}Addresses": [m.address for m in v] for k, v in groups.items() if v
            },
            "Content": {"Raw": {"Data": Base64(to_mime(email, datetime.now(UTC)))}},
            "EmailTags": [{"Name": ID_KEY, "Value": email.id}],
            "ConfigurationSetName": self.spec.configuration_set,
        }
        reply = await self._call("POST", "outbound-emails", json_body(present(body)), deadline)
        if not isinstance(reply, Reply):
            return reply
        answer = reply.json()
        if reply.ok and (message_id := dig_text(answer, "MessageId")):
            return Accepted(message_id)
        error = reply.header("x-amzn-errortype").partition(":")[0]
        text = str(dig(answer, "message") or dig(answer, "Message") or reply.text)
        said = f"{error} {text}".strip()
        if reply.status == 400:
            detail = self.describe(reply, said)
            if error == "ThrottlingException" or "quota exceeded" in text:
                return Throttled(detail, reply.retry_after)
            if error in _ACCOUNT_ERRORS:
                return Unavailable(detail, account=True)
            if "not verified" in text and email.names_only_a_recipient(text):
                # The account is in SES's sandbox, where verified recipients still pass.
                return Unavailable(detail, reach=Reach.MESSAGE)
            if error == "MailFromDomainNotVerifiedException" or "not verified" in text:
                return sender_trouble(email, self.spec.sender, detail)
            if "Illegal address" in text:
                return Refused(detail, bad_address=len(email.recipients) == 1)
        return self.by_status(reply, said)

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        if not self.spec.topic_arn:
            raise self.unproven("topic_arn")
        envelope = await self._sns.open(request.body)
        event = read_json(envelope["Message"]) if envelope["Type"] == "Notification" else None
        name = dig_text(event, "eventType") or dig_text(event, "notificationType") or ""
        part = dig(event, name[:1].lower() + name[1:])
        about = [dig(part, key) for key in ("bounceType", "bounceSubType", "complaintFeedbackType")]
        lists = ("recipients", "bouncedRecipients", "complainedRecipients", "delayedRecipients")
        named = [each for key in lists for each in dig_list(part, key)]
        return [
            self.receipt(
                _kind(name, about[0], about[1], about[2], dig(each, "diagnosticCode")),
                delivery_id=dig(event, "mail", "tags", ID_KEY, 0),
                provider_id=dig_text(event, "mail", "messageId"),
                address=dig_text(each) or dig_text(each, "emailAddress"),
                detail=dig(each, "diagnosticCode")
                or dig(part, "bounceSubType")
                or dig(part, "reason"),
                at=dig(part, "timestamp"),
            )
            for each in named or [None]
        ]

    async def ask(self, inquiry: Inquiry, deadline: float) -> Iterable[Receipt]:
        if inquiry.provider_id is None:
            return ()
        now = asyncio.get_running_loop().time()
        if (turn := max(now, self._next_insight_at)) >= deadline:
            raise LookUpsFailing
        self._next_insight_at = turn + _INSIGHT_SECONDS
        await asyncio.sleep(turn - now)
        path = f"insights/{quote(inquiry.provider_id, safe='')}/"
        answer = self.found(await self._call("GET", path, b"", deadline))
        return [
            self._insight(inquiry, dig_text(insight, "Destination"), event)
            for insight in dig_list(answer, "Insights")
            for event in dig_list(insight, "Events")
        ]

    def clean(self, text: object) -> str:
        # A signature error quotes the request, token and all, wherever the keys came from.
        keys = self._own_keys or self._identity.known
        return clean(text, [keys.key_id, keys.secret, keys.token or ""] if keys else [])

    def _insight(self, inquiry: Inquiry, address: str | None, event: Any) -> Receipt:
        bounce = dig(event, "Details", "Bounce")
        feedback = dig(event, "Details", "Complaint", "ComplaintFeedbackType")
        return self.receipt(
            _kind(
                dig(event, "Type"),
                dig(bounce, "BounceType"),
                dig(bounce, "BounceSubType"),
                feedback,
                dig(bounce, "DiagnosticCode"),
            ),
            delivery_id=inquiry.delivery_id,
            provider_id=inquiry.provider_id,
            address=address,
            detail=dig(bounce, "DiagnosticCode"),
            at=dig(event, "Timestamp"),
        )

    @cached_property
    def _own_keys(self) -> Credentials | None:
        spec = self.spec
        given = (spec.access_key_id, spec.secret_access_key, spec.session_token)
        values = [each.get_secret_value() if each else "" for each in given]
        return Credentials(*values) if spec.access_key_id else None

    @cached_property
    def _identity(self) -> Identity:
        return Identity(os.environ, self.spec.region)

    async def _call(
        self, method: str, path: str, body: bytes | Body, deadline: float
    ) -> Reply | Outcome:
        try:
            credentials = self._own_keys or await self._identity.credentials(deadline)
        except NoCredentials as error:
            return Unavailable(f"{error}; the provider has no access_key_id", account=True)
        url = f"{self.base_url}/v2/email/{path}"
        headers = signed_headers(
            method,
            parse_url(url),
            {"content-type": "application/json"},
            await hash_of(body),
            credentials=credentials,
            region=self.spec.region,
            service="ses",
            now=datetime.now(UTC),
        )
        return await self.call(method, url, headers=headers, content=body, deadline=deadline)

    @cached_property
    def _sns(self) -> Sns:
        emulator = self.base_url if _is_emulator(self.base_url) else None
        return Sns(self.spec.topic_arn, lambda url: self.call("GET", url), emulator)


def _is_emulator(base_url: object) -> bool:
    """An emulator serves SNS as well; another of Amazon's own SES endpoints does not."""
    return isinstance(base_url, str) and not host_of(base_url).endswith(_AWS_HOSTS)


def _kind(
    name: object, bounce_type: object, subtype: object, feedback: object, said: object
) -> Kind:
    kind = _KINDS.get(str(name).lower().replace("_", "").replace(" ", ""), Kind.OTHER)
    if kind is Kind.SOFT_BOUNCE:
        permanent = str(bounce_type).lower() == "permanent"
        never_tried = permanent and str(subtype) in _NEVER_TRIED
        return Kind.DROPPED if never_tried else bounce_kind(said, called_hard=permanent)
    return Kind.OTHER if feedback == "not-spam" else kind


ADAPTER = Ses
