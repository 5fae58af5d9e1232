"""A message's bytes as plain Python values: dicts, lists, floats, booleans, text and None."""

import json
from typing import Any

import numpy as np

from eigenstream.fields.refusal import too_deep
from eigenstream.fields.values import PARSER
from eigenstream_service.decode.formats.framing import leading_frame
from eigenstream_service.decode.outcome import Reason, RefusalError

FLOAT_TYPES: dict[str, np.dtype[np.floating]] = {"f32": np.dtype("<f4"), "f64": np.dtype("<f8")}


def json_document(value: bytes) -> Any:
    try:
        return PARSER.decode(value[len(leading_frame(value)) :].decode("utf-8-sig", "surrogateescape"))
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise RefusalError(Reason.NOT_JSON, f"Not JSON: {problem} at character {error.pos}.") from None
    except RecursionError:
        raise too_deep() from None


def float_rows(value: bytes, format_name: str, width: int) -> Any:
    dtype = FLOAT_TYPES[format_name]
    if not value or len(value) % (width * dtype.itemsize):
        raise RefusalError(
            Reason.WRONG_WIDTH,
            f"The message has {len(value):,} bytes, but a row of {width:,} {format_name} values "
            f"takes {width * dtype.itemsize:,}.",
        )
    return np.frombuffer(value, dtype).reshape(-1, width).tolist()
