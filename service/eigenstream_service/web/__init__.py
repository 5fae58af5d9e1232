"""The HTTP side of a replica: metrics, health and the dashboard."""

from eigenstream_service.web.server import serve

__all__ = ["serve"]
