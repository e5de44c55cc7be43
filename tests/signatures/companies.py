"""Prints which secrets Stripe's or Slack's own library accepts, one line for each request."""

import json
import sys


def is_accepted(
    company: str, secret: str, headers: dict[str, str], body: bytes
) -> bool:
    if company == "slack":
        from slack_sdk.signature import SignatureVerifier

        return SignatureVerifier(secret).is_valid_request(body, headers)

    import stripe

    try:
        stripe.Webhook.construct_event(body, headers["stripe-signature"], secret)
    except stripe.SignatureVerificationError:
        return False
    return True


def main(company: str, secrets: list[str], requests: str) -> None:
    for request in json.loads(requests):
        headers, body = request["headers"], request["body"].encode()
        print(
            *(
                secret
                for secret in secrets
                if is_accepted(company, secret, headers, body)
            )
        )


main(sys.argv[1], sys.argv[3:], sys.argv[2])
