"""A message's bytes as a document of plain Python values, one module for each format."""
