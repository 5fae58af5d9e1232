"""The arithmetic of many series at once. A series is known here by its slot, a small number."""
