"""Kernels that read runs of records with no Python object per record.

A kernel accepts a message only if the general decoder would accept it, give the same bits and learn nothing
from it. It stops at any other, and the general decoder takes that one.
"""
