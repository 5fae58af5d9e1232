"""How messages are encoded."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import SecretStr, model_validator

from eigenstream_service.settings.base import Flag, Settings, Shaping


class FormatSettings(Settings):
    """Decoding messages"""

    format: Annotated[Literal["json", "avro", "protobuf", "msgpack", "otlp", "f32", "f64"], Shaping] = "json"
    """How a message is encoded. f32 and f64 are rows of little-endian floats. otlp is OpenTelemetry metrics, which
    the default recognises too."""
    schema_registry_url: Annotated[SecretStr | None, Flag("URL")] = None
    """The Schema Registry that holds the Avro or Protobuf schemas. Its login and TLS keys go in --client-config."""
    proto_descriptor: Annotated[Path | None, Flag("FILE")] = None
    """For Protobuf with no registry: the file that `protoc --include_imports --descriptor_set_out=FILE` writes."""
    proto_message: Annotated[str | None, Flag("NAME")] = None
    """The records' message type, if --proto-descriptor has more than one."""

    @model_validator(mode="after")
    def _check_descriptor(self) -> Self:
        if self.proto_message and not self.proto_descriptor:
            raise ValueError("--proto-message needs --proto-descriptor")
        if self.proto_descriptor and self.format != "protobuf":
            raise ValueError("--proto-descriptor needs --format protobuf")
        return self
