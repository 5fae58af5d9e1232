"""What the importance and PCA messages answer."""

from typing import Annotated

from eigenstream_service.settings.base import Count, Flag, Names, Settings, Shaping

DEFAULT_AXES = 10


class AnswerSettings(Settings):
    """Ranking and selecting"""

    target: Annotated[str | None, Flag("FIELD"), Shaping] = None
    """Also rank and select features by how well they predict this field."""
    categorical: Annotated[Names, Flag("GLOB", repeated=True), Shaping] = ()
    """These fields are categories, and take part in importance and PCA."""
    n_components: Count | None = None
    """Directions to use. By default importance uses all that stand above noise, and PCA reports 10."""
    n_selected: Count = 20
    """How many features `selected_features` names."""
