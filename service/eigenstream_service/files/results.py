"""What `analyze` finds in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eigenstream_service.feed.wording import rows
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult


@dataclass(frozen=True)
class FileResults:
    """The messages that a topic of the file's records would get.

    Attributes:
        keyed: By the name of each keyed analysis, its messages by key.
        drift_trace: The first offset, last offset and worst drift score of successive stretches of the file.
        timed: Whether the records have times. If not, only their rows say where an episode lies.
    """

    importance: ImportanceResult
    pca: PcaResult
    keyed: Mapping[str, Mapping[str, Message]]
    drift_trace: Sequence[tuple[int, int, float]] = ()
    timed: bool = False

    @property
    def episodes(self) -> list[Episode]:
        """In the order in which they began."""
        found = (each for each in self.keyed.get("drift", {}).values() if isinstance(each, Episode))
        return sorted(found, key=lambda episode: episode.offsets["0"])

    def as_json(self) -> dict[str, object]:
        """What --json prints."""
        output: dict[str, object] = {
            "importance": self.importance.model_dump(mode="json"),
            "pca": self.pca.model_dump(mode="json"),
        }
        if episodes := self.episodes:
            output["drift_episodes"] = list(map(_with_rows, episodes))
        if keys := self.keyed.get("keys"):
            output["keys"] = {key: message.model_dump(mode="json") for key, message in keys.items()}
        return output


def _with_rows(episode: Episode) -> dict[str, object]:
    first, last, alarm = rows(episode)
    return {"first_row": first, "alarm_row": alarm, "last_row": last, **episode.model_dump(mode="json")}
