"""The rules that every message follows."""

from pydantic import BaseModel, ConfigDict

# How many names a list beside the vectors may hold.
MAX_LISTED = 100


class Message(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False,
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )
