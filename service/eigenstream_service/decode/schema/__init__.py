"""Documents as rows: which fields there are, and which columns they fill."""
