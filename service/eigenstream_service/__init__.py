"""The eigenstream service: decoding, Kafka, state, metrics, dashboard and command line."""
