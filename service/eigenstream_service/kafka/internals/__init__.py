"""kafka-python 3.0.13, adapted. Only this package may use the library's private names.

Each fix has a test in tests/service/kafka that fails without it. Run them before changing the pinned version.
"""
