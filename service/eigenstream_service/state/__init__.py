"""The service's memory, kept on the compacted state topic. docs/state-format.md gives the bytes."""

from eigenstream_service.state.log import PIECE_BYTES, StateLog
from eigenstream_service.state.store import RESET, PartitionMaker, StateStore

__all__ = ["PIECE_BYTES", "RESET", "PartitionMaker", "StateLog", "StateStore"]
