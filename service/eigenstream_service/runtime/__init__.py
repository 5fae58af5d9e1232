"""The running service: one replica's loop, and all that it writes."""

from eigenstream_service.runtime.service import serve

__all__ = ["serve"]
