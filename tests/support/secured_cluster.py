"""A broker with TLS, mutual TLS, SASL and ACLs. Its plaintext listener is the administrator's."""

import datetime
import ipaddress

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.java_cluster import JavaCluster
from tests.support.waiting import wait_for

USER = "svc"
PASSWORD = "horse-battery-7"


def least_acls(topic):
    """As docs/security.md lists them."""
    yield "topic", topic, "Read"
    yield "group", f"eigenstream.{topic}", "Read"
    for name in ("state", "importance", "pca"):
        yield "topic", f"{topic}.{name}", "Read"
        yield "topic", f"{topic}.{name}", "Write"
    yield "topic", f"{topic}.dead-letter", "Write"


class Identity:
    """A key and its certificate for 127.0.0.1. With no issuer it is a certificate authority."""

    def __init__(self, name, issuer=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, authority = issuer or self, issuer is None
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        usage = x509.KeyUsage(True, False, False, False, False, authority, authority, False, False)
        self.certificate = (
            x509.CertificateBuilder(
                signer.name, self.name, self.key.public_key(), x509.random_serial_number(), now - day, now + day
            )
            .add_extension(x509.BasicConstraints(authority, None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(self.key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.key.public_key()), False)
            .sign(signer.key, hashes.SHA256())
        )

    @property
    def certificate_pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    def key_pem(self, password=None):
        encryption = (
            serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
        )
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        ).decode()


class SecuredCluster(JavaCluster):
    """`address("SSL")` demands a client certificate; `address("SASL_SSL")` and "SASL_PLAINTEXT" a login.

    USER logs in with PASSWORD by SCRAM-SHA-256, SCRAM-SHA-512 or PLAIN, with an unsigned JWT by OAUTHBEARER,
    or with `Identity(USER, cluster.authority)`. It may do nothing until `allow` says so.
    """

    def __init__(self, folder, **options):
        self.authority = Identity("test authority")
        self.ca_file = folder / "ca.pem"
        self.ca_file.write_text(self.authority.certificate_pem)
        broker = Identity("broker", self.authority)
        (folder / "broker.pem").write_text(broker.key_pem() + broker.certificate_pem)
        security = "org.apache.kafka.common.security"
        modules = {
            "scram-sha-256": f"{security}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{security}.scram.ScramLoginModule required;",
            "plain": f'{security}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "oauthbearer": f"{security}.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker";',
        }
        properties = {
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        for listener in ("sasl_ssl", "sasl_plaintext"):
            for mechanism, module in modules.items():
                properties[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        listeners = ("SSL", "SASL_SSL", "SASL_PLAINTEXT")
        super().__init__(properties=properties, listeners=listeners, format_args=users, **options)

    def with_least_acls(self, partitions=1):
        """A new input topic, with the required outputs that an administrator made, and the least ACLs."""
        name = self.create_topic(partitions)
        for output in ("state", "importance", "pca", "dead-letter"):
            self.create_topic(1, {"cleanup.policy": "compact"} if output == "state" else {}, f"{name}.{output}")
        for acl in least_acls(name):
            self.allow(*acl)
        return name

    def allow(self, kind, name, *operations):
        """For instance allow("topic", "orders", "read")."""
        rules = self._rules(AclBinding, kind, name, operations)
        for future in self.admin.create_acls(rules).values():
            future.result()
        wanted = self._rules(AclBindingFilter, kind, name, operations)
        wait_for(lambda: all(self.admin.describe_acls(each).result() for each in wanted), "the ACLs to apply")

    def withdraw(self, kind, name, *operations):
        unwanted = self._rules(AclBindingFilter, kind, name, operations)
        for future in self.admin.delete_acls(unwanted).values():
            future.result()
        wait_for(lambda: not any(self.admin.describe_acls(each).result() for each in unwanted), "ACLs to go")

    @staticmethod
    def _rules(make, kind, name, operations):
        resource = (ResourceType[kind.upper()], name, ResourcePatternType.LITERAL)
        return [
            make(*resource, f"User:{USER}", "*", AclOperation[operation.upper()], AclPermissionType.ALLOW)
            for operation in operations
        ]
