"""One TLS context from Java's stores, librdkafka's PEM files, or PEM text in the settings themselves."""

import logging
import re
import secrets
import ssl
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config.properties import Properties

logger = logging.getLogger(__name__)

Setting = tuple[str, str] | None

_JAVA_STORES = (bytes.fromhex("feedfeed"), bytes.fromhex("cececece"))
_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z ]+-----)([A-Za-z0-9+/=\s]+)(-----END [A-Z ]+-----)")
_TEXT_KEYS = (".pem", ".certificates", ".chain", ".key")


class TlsSettings:
    """The settings whose names follow `prefix`. Nothing is opened until `context` is called.

    Attributes:
        given: Whether there is any.
    """

    def __init__(self, properties: Properties, prefix: str = "ssl.") -> None:
        def find(*names: str) -> Setting:
            found = properties.find(*(f"{prefix}{name}" for name in names))
            return found if found and found[1] else None

        def get(*names: str) -> str | None:
            return properties.get(*(f"{prefix}{name}" for name in names))

        self._trust = find("ca.location", "ca.pem", "cafile", "truststore.location", "truststore.certificates")
        self._trust_password = get("truststore.password")
        self._store, self._store_password = find("keystore.location"), get("keystore.password")
        self._certificate = find("certificate.location", "certificate.pem", "certfile", "keystore.certificate.chain")
        self._key = find("key.location", "key.pem", "keyfile", "keystore.key")
        self._key_password = get("key.password", "password")
        self._revoked = find("crl.location", "crlfile")
        self._ciphers = find("cipher.suites", "ciphers")
        self._versions = get("enabled.protocols")
        switch = f"{prefix.removesuffix('ssl.')}enable.ssl.certificate.verification"
        verify = properties.choice((switch,), ("true", "false"))
        self.given = any(key.startswith(prefix) or key == switch for key in properties.values)
        self._verify = verify != "false"
        names = properties.find(f"{prefix}endpoint.identification.algorithm", f"{prefix}check.hostname")
        self._check_names = names is None or names[1].lower() not in ("", "none", "false")

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        only_newest = self._versions and "TLSv1.2" not in self._versions
        context.minimum_version = ssl.TLSVersion.TLSv1_3 if only_newest else ssl.TLSVersion.TLSv1_2
        # Like Java and librdkafka, trust any certificate in the store, even one that is not a root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = self._verify and self._check_names
        if not self._verify:
            logger.warning("Servers' certificates are not verified, as the client settings ask.")
            context.verify_mode = ssl.CERT_NONE
        self._load_trust(context)
        self._load_identity(context)
        if self._revoked:
            with _blaming(self._revoked[0], "is not a revocation list in PEM"):
                context.load_verify_locations(self._revoked[1])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if self._ciphers:
            with _blaming(self._ciphers[0], "names no cipher as OpenSSL spells them; remove it for the defaults"):
                context.set_ciphers(self._ciphers[1])
        return context

    def _load_trust(self, context: ssl.SSLContext) -> None:
        if self._trust is None or self._trust[1] == "probe":
            return context.load_default_certs()
        key, value = self._trust
        if not key.endswith(_TEXT_KEYS) and Path(value).is_dir():
            return context.load_verify_locations(capath=value)
        pem = _pem(self._trust, self._trust_password, "ssl.truststore.password")
        with _blaming(key, "holds no certificate"):
            # Stores exported by OpenSSL have names between the blocks, which need not be ASCII.
            return context.load_verify_locations(cadata=pem.decode("ascii", "ignore") or "empty")

    def _load_identity(self, context: ssl.SSLContext) -> None:
        parts = [self._store] if self._store else [each for each in (self._certificate, self._key) if each]
        if not parts:
            return None
        # The ssl module reads keys only from files. One that came out of a store is encrypted for the trip.
        password = self._key_password or self._store_password or secrets.token_hex()
        names = " and ".join(key for key, _ in parts)
        with _blaming(names, "must hold a certificate and its key, and ssl.key.password must open the key"):
            if all(_is_pem_file(part) for part in parts):
                return context.load_cert_chain(parts[0][1], parts[-1][1], password)
            opener = self._store_password or self._key_password
            pem = b"\n".join(_pem(part, opener, "ssl.keystore.password", password) for part in parts)
            # In a private folder, and closed before it is read: Windows cannot open a file that is open already.
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "identity.pem").write_bytes(pem)
                return context.load_cert_chain(Path(folder, "identity.pem"), password=password)


@contextmanager
def _blaming(key: str, fault: str) -> Iterator[None]:
    try:
        yield
    except (ssl.SSLError, ValueError):
        raise UserError(f"client setting {key} {fault}") from None
    except OSError as error:
        raise UserError(f"client setting {key} cannot be loaded: {error.strerror}") from None


def _contents(setting: tuple[str, str]) -> bytes:
    key, value = setting
    if key.endswith(_TEXT_KEYS):
        # Continuation lines in a properties file lose their line breaks.
        blocks = _PEM_BLOCK.findall(value.replace("\\n", "\n"))
        lines = (f"{begin}\n{textwrap.fill(''.join(body.split()), 64)}\n{end}\n" for begin, body, end in blocks)
        return "".join(lines).encode()
    with _blaming(key, "is not the name of a file"):
        return Path(value).read_bytes()


def _is_pem_file(setting: tuple[str, str]) -> bool:
    return not setting[0].endswith(_TEXT_KEYS) and b"-----BEGIN" in _contents(setting)


def _pem(setting: tuple[str, str], password: str | None, password_key: str, seal: str | None = None) -> bytes:
    """The setting's certificates as PEM. A PKCS12 store's key comes too if there is a `seal` to encrypt it with."""
    key, data = setting[0], _contents(setting)
    if data.startswith(_JAVA_STORES):
        raise UserError(
            f"client setting {key} names a JKS store, which only Java reads: point it at a PEM file, or at the "
            "result of `keytool -importkeystore -srckeystore OLD.jks -destkeystore NEW.p12 -deststoretype PKCS12`"
        )
    if b"-----BEGIN" in data or key.endswith(_TEXT_KEYS):
        return data

    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

    with _blaming(key, f"is neither PEM nor a PKCS12 store that {password_key} opens"):
        private, own, others = pkcs12.load_key_and_certificates(data, password.encode() if password else None)
    pem = b"".join(each.public_bytes(Encoding.PEM) for each in (own, *others) if each)
    if private and seal:
        encryption = serialization.BestAvailableEncryption(seal.encode())
        pem += private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
    return pem
