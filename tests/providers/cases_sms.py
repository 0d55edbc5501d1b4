from tests.providers.conformance import Case

PHONE = "+12025550143"
TWILIO = Case("twilio", PHONE, wrong_credential={"auth_token": "another-token"})
VONAGE = Case("vonage", PHONE, wrong_credential={"api_secret": "another-secret"})
CASES = [TWILIO, VONAGE]
