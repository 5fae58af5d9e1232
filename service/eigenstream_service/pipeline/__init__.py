"""The one way from a batch of records to a partition's state, for a topic and a file alike.

    batch -> decode -> rows -> steps -> parts -> view -> merged stream

`partition` drives it, and `stages` says what a step and a part are.
"""
