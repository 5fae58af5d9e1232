"""Avro schemas from a Schema Registry, each fetched once."""

import base64
import json
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any

from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.settings.analysis import InputSettings

_TIMEOUT = 4.0
_MAX_REPLY_BYTES = 16 << 20
_MAX_REFERENCES = 256
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema


class SchemaRegistry:
    """A client for the read-only part of Confluent's REST API. Several URLs are tried in turn."""

    def __init__(self, urls: list[str], authorization: str | None, context: ssl.SSLContext) -> None:
        self._urls = urls
        self._authorization = authorization
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))


def open_registry(settings: InputSettings, properties: Mapping[str, str]) -> SchemaRegistry | None:
    return None
