"""Every setting, defined once. Each field is a flag and an `EIGENSTREAM_*` variable."""
