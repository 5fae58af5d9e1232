"""The general reading of a MessagePack record."""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import DecodeError, msgpack

from eigenstream.fields.refusal import too_deep
from eigenstream_service.decode.formats.declared import as_date, bytes_as_text
from eigenstream_service.decode.outcome import Reason, RefusalError

_EPOCH = datetime.fromtimestamp(0, UTC)


def msgpack_document(value: bytes) -> Any:
    try:
        return _plain(msgpack.decode(value))
    except (DecodeError, ValueError, TypeError, OverflowError):
        raise RefusalError(Reason.NOT_MSGPACK, "The message is not one MessagePack value.") from None
    except RecursionError:
        raise too_deep() from None


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {str(key.decode() if type(key) is bytes else key): _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case bytes():
            return bytes_as_text(value)
        case msgpack.Ext():
            return bytes_as_text(bytes(value.data))
        case datetime():
            return as_date((value - _EPOCH) // timedelta(microseconds=1) / 1000)
    return value
