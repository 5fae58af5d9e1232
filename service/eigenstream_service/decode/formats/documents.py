"""A message's bytes as plain Python values: dicts, lists, floats, booleans, text and None."""

import json
from typing import Any

import numpy as np

from eigenstream_service.decode.formats.framing import leading_frame
from eigenstream_service.decode.limits import MAX_DEPTH
from eigenstream_service.decode.outcome import Reason, RefusalError

FLOAT_TYPES: dict[str, np.dtype[np.floating]] = {"f32": np.dtype("<f4"), "f64": np.dtype("<f8")}

# The standard parser, since it alone reads the bare NaN that it writes. Neither a raw tab nor a byte that
# is not UTF-8 can change a number, so text that holds one is no reason to lose the record.
PARSER = json.JSONDecoder(parse_int=float, strict=False)


def too_deep() -> RefusalError:
    return RefusalError(Reason.TOO_DEEP, f"The message nests more than {MAX_DEPTH} levels deep.")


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
