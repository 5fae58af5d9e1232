"""Results as a person reads them in a terminal: the report of `analyze`, and the live view of `watch`."""
