"""How messages are encoded."""

from typing import Annotated, Literal

from pydantic import SecretStr

from eigenstream_service.settings.base import Flag, Settings, Shaping


class FormatSettings(Settings):
    """Decoding messages"""

    format: Annotated[Literal["json", "f32", "f64", "avro"], Shaping] = "json"
    """How a message is encoded. f32 and f64 are rows of little-endian floats."""
    schema_registry_url: Annotated[SecretStr | None, Flag("URL")] = None
    """The Schema Registry that holds the Avro schemas. Its login and TLS keys go in --client-config."""
