"""The stream as a subscriber sees it: the result topics, followed for the dashboard and for `watch`."""
