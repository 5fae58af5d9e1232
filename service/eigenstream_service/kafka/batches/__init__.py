"""From the bytes of a fetch to columns of record positions, with no Python object per record."""
