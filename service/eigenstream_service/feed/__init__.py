"""What a subscriber knows of the results. The dashboard, `watch` and the reports all draw from it."""
