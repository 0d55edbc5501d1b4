from tests.providers.conformance import Case
from tidings.providers import Throttled
from tidings.testing import Fault

ADDRESS = "ada@example.com"
WRONG = "a-wrong-credential"
# These name the time at which the limit resets, not the wait.
BY_THE_CLOCK = {Fault.THROTTLE: lambda o: isinstance(o, Throttled) and 3 < o.retry_after < 8}

CASES = [
    Case("smtp", ADDRESS),
    Case("ses", ADDRESS, wrong_credential={"secret_access_key": WRONG}),
    Case("sendgrid", ADDRESS, wrong_credential={"api_key": WRONG}, differs=BY_THE_CLOCK),
    Case("mailgun", ADDRESS, wrong_credential={"api_key": WRONG}, differs=BY_THE_CLOCK),
    Case("postmark", ADDRESS, wrong_credential={"server_token": WRONG}),
    Case("resend", ADDRESS, wrong_credential={"api_key": WRONG}),
]
