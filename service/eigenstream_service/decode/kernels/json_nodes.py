"""The arrays in which the JSON kernel is told about fields, and how a key is found in them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream_service.decode.kernels.interning import first_slot
from eigenstream_service.decode.kernels.machine import LANES, differences, trailing_zeros
from eigenstream_service.decode.kernels.numbers import i64

Bytes = NDArray[np.uint8]

NODE = np.dtype(
    [
        ("seen", np.int64),  # the last row that had this field, to catch a repeated key
        ("key", np.uint32),  # where the key, quotes and all, starts in `text`
        ("length", np.uint32),
        ("next", np.uint32),
        ("column", np.int32),
        ("plain", np.bool_),  # a feature with nothing more to check, which the quick loop may fill
        ("known", np.uint8),  # the kinds of value that the kernel can read here
        ("kinds", np.uint8),  # those of them that teach nothing
        ("required", np.uint8),
        ("rule", np.uint32),
        ("other", np.uint32),
        ("parent", np.uint32),
        ("head", np.uint32),  # of a container: the node before its first member, or 0 to pass over it all
        ("scale", np.uint32),  # a decimal's, or a time's position in TIME_SCALES
    ]
)
NOWHERE, ANYTHING = 0, 1  # the node that matches nothing, and the one for all that is passed over

# Values of `rule`. A key such as "long" means another thing when it is the only one of its object, so it is read
# either only ALONE or only IN_COMPANY. The last three are the parts of a sparse vector.
ALONE, IN_COMPANY, DECIMAL, INDICES, VALUES, SPARSE_EXTRA = range(1, 7)

TIME_SCALES = np.array([0.0, 86_400_000.0, 1e3, 1.0, 1e-3, 1e-6])

# The columns of `shapes`. The prefix and suffix are Kafka Connect's envelope around its payload, as spans of `text`.
ROOT, REQUIRED, SEVERAL, PREFIX, PREFIX_LENGTH, SUFFIX, SUFFIX_LENGTH = range(7)


@kernel(**INNER)
def matches(data: Bytes, at: int, end: int, text: Bytes, start: int, length: int) -> bool:
    """Whether data[at:end] starts with text[start : start + length]."""
    if at + length > end:
        return False
    while length > LANES:
        if trailing_zeros(differences(data, at, text, start)) < LANES:
            return False
        at, start, length = at + LANES, start + LANES, length - LANES
    same: bool = trailing_zeros(differences(data, at, text, start)) >= length
    return same


@kernel(**ENTRY)
def find_slot(data: Bytes, at: int, stop: int, parent: int, nodes: Any, slots: Any, text: Bytes) -> int:
    """The slot that holds the member of `parent` whose key is data[at:stop], or the empty one that would."""
    slot = first_slot(data, at, stop, parent, len(slots))
    while slots[slot] != NOWHERE:
        node = nodes[slots[slot]]
        alike = node.parent == parent and node.length == stop - at
        if alike and matches(data, at, stop, text, i64(node.key), stop - at):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot
