"""What the service publishes. Each message is one JSON object, with no NaN or Infinity in it."""
