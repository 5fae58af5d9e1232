"""`eigenstream run` on real Kafka, beside the stacks that people would use instead."""
