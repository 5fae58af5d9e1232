"""Each series' own result."""

ANALYSES = ()
