"""Tokens from an endpoint of the test's own, whose certificate only the test's authority vouches for."""

import base64

import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config import load_config
from tests.support.clients import settings_for
from tests.support.secured_cluster import Identity
from tests.support.token_endpoint import TokenEndpoint

SECRET = "a+b/c=d%"
STRIMZI = (
    'sasl.jaas.config=OAuthBearerLoginModule required oauth.token.endpoint.uri="{url}" oauth.client.id="me" '
    'oauth.client.secret="{secret}" oauth.audience="kafka" oauth.ssl.truststore.location="{ca}" '
    'oauth.ssl.truststore.type="PEM";'
)
JAVA = (
    'sasl.jaas.config=OAuthBearerLoginModule required clientId="me" clientSecret="{secret}" '
    'ssl.truststore.location="{ca}" ssl.truststore.type="PEM";\nsasl.oauthbearer.token.endpoint.url={url}'
)
KCAT = (
    "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=me\nsasl.oauthbearer.client.secret={secret}\n"
    "sasl.oauthbearer.token.endpoint.url={url}\nhttps.ca.location={ca}"
)


@pytest.fixture
def endpoint(tmp_path):
    with TokenEndpoint("a-token", Identity("authority"), tmp_path) as started:
        yield started


def config(endpoint, text):
    lines = text.format(url=endpoint.url, ca=endpoint.ca_file, secret=SECRET).splitlines()
    return load_config(
        settings_for("127.0.0.1:9092", "security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER", *lines)
    )


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@pytest.mark.parametrize("text", [STRIMZI, JAVA, KCAT], ids=["Strimzi", "Java", "kcat"])
def test_the_endpoint_is_trusted_by_its_own_store_and_gets_the_secret_as_it_is(endpoint, text):
    provider = config(endpoint, text).options["sasl_oauth_token_provider"]
    assert [provider.token(), provider.token()] == ["a-token"] * 2
    form = "grant_type=client_credentials" + "&audience=kafka" * (text == STRIMZI)
    assert endpoint.asked == [(basic(f"me:{SECRET}"), form)]


def test_the_secret_is_percent_encoded_when_the_file_says_so(endpoint):
    config(endpoint, f"{JAVA}\nsasl.oauthbearer.header.urlencode=true").options["sasl_oauth_token_provider"].token()
    assert endpoint.asked[0][0] == basic("me:a%2Bb%2Fc%3Dd%25")


def test_the_registry_inherits_the_brokers_token_or_asks_for_its_own(endpoint):
    assert config(endpoint, KCAT).registry_token() == "a-token"
    own = (
        "\nbearer.auth.credentials.source=OAUTHBEARER\nbearer.auth.issuer.endpoint.url={url}\nbearer.auth.scope=schemas"
        "\nbearer.auth.client.id=registry\nbearer.auth.client.secret=s\nschema.registry.ssl.ca.location={ca}"
    )
    assert config(endpoint, KCAT + own).registry_token() == "a-token"
    assert endpoint.asked[-1] == (basic("registry:s"), "grant_type=client_credentials&scope=schemas")


def test_a_refusal_names_the_endpoint_and_no_secret(endpoint):
    endpoint.status = 401
    with pytest.raises(UserError, match=r"token endpoint .* refused a token \(HTTP 401\)") as refusal:
        config(endpoint, KCAT).options["sasl_oauth_token_provider"].token()
    assert SECRET not in str(refusal.value)
