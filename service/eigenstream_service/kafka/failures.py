"""Say what went wrong in the user's terms: the cause, and the setting or the ACL to change."""

import ssl

from kafka import errors

from eigenstream_service.errors import UnavailableError, UserError

TRANSIENT = (errors.RetriableError, errors.UnknownBrokerIdError)
_CLIENT_CERTIFICATE_ALERTS = ("CERTIFICATE", "UNKNOWN_CA", "ACCESS_DENIED")


class MissingTopicError(UserError):
    """A topic that should be there is not."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"topic {topic} does not exist: check the name, or create it")
        self.topic = topic


def refusal(failure: BaseException | None) -> UserError | None:
    """The error for a failure to connect that no retry will mend, or None if one might."""
    cause = (failure.__cause__ or failure) if failure else None
    reason = (cause.reason or "") if isinstance(cause, ssl.SSLError) and hasattr(cause, "reason") else ""
    if isinstance(failure, UserError):
        return failure
    if isinstance(cause, ssl.SSLCertVerificationError):
        if "mismatch" in cause.verify_message:
            fix = "connect by a name that the certificate holds"
        else:
            fix = "give its certificate authority as ssl.ca.location or ssl.truststore.location"
        return UserError(f"the broker's certificate is not trusted ({cause.verify_message.rstrip('.')}): {fix}")
    if "ALERT" in reason and any(alert in reason for alert in _CLIENT_CERTIFICATE_ALERTS):
        return UserError(
            f"the broker wants a client certificate that it trusts ({reason.lower()}): "
            "check ssl.keystore.location, or ssl.certificate.location and ssl.key.location"
        )
    if isinstance(cause, errors.SaslAuthenticationFailedError):
        return UserError(
            "the broker refused the login: check the user name and password, or the token, and sasl.mechanism"
        )
    if isinstance(cause, errors.UnsupportedSaslMechanismError):
        return UserError("the broker does not offer this kind of login: change sasl.mechanism")
    if isinstance(cause, errors.IllegalSaslStateError):
        return UserError("this listener takes no SASL login: set security.protocol to PLAINTEXT or SSL")
    if isinstance(cause, errors.InvalidReceiveError):
        return UserError(
            "the server's answer is not plain Kafka: check the port, or set security.protocol to SSL or SASL_SSL"
        )
    return None


def unreachable(servers: str, protocol: str, failure: BaseException | None) -> UserError:
    """For a first connection that failed to the end, with no more definite cause."""
    if failure is None:  # the connection was made, and dropped at the first real request
        secured = "SASL_SSL" if protocol == "SSL" else "SASL_PLAINTEXT"
        hint = "" if "SASL" in protocol else f": if it needs a login, set security.protocol to {secured}"
        return UserError(f"Kafka at {servers} accepts a connection but answers no request{hint}")
    if isinstance(failure.__cause__, UnavailableError):  # the token endpoint
        return UserError(f"cannot log in to Kafka: {failure.__cause__}")
    hint = "check --bootstrap-server, and that the broker is running"
    if isinstance(failure.__cause__, OSError):
        hint = f"check that this port is a Kafka listener for security.protocol {protocol}"
    return UserError(f"cannot reach Kafka at {servers} ({describe(failure)}): {hint}")


def denied(operation: str, kind: str, name: str) -> UserError:
    return UserError(f"this user lacks the ACL {operation} on {kind} {name}")


def describe(error: BaseException) -> str:
    """One line, without the library's decoration."""
    if error.args and isinstance(error.args[0], str):
        return " ".join(error.args[0].split())
    return getattr(error, "message", None) or type(error).__name__
