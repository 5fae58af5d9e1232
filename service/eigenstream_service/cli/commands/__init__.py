"""One module per command, each with `execute(settings) -> int`, imported only when it is run."""
