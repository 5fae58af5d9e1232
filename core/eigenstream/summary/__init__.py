"""Records into blocks, and blocks into one mergeable summary of a stream."""
