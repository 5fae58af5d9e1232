"""Files as streams of records, for `analyze` and `produce`."""
