"""What a record's fields and values mean, whatever format it came in.

The service's decoder and `WeightedPCA.from_snapshot` both read records with `flatten.Flattener`.
"""
