"""The constants that decide what is an alarm, each with its reason. docs/drift.md gives what they achieve."""

STRICTNESS = {"low": 1.5, "normal": 1.0, "high": 0.75}
"""What each sensitivity multiplies the limits by."""

MEMORY = 65_536
"""The most records that a baseline weighs, so that it follows changes too slow to alarm."""
LEAST_MEMORY = 1024
"""A half-life never leaves a baseline fewer records than this, since limits widen as it shrinks."""
ARMED = 256
"""The records that a limit must rest on before it is used."""

# The jump test: one feature far from its own running average.
AVERAGE_WEIGHT = 0.1
"""The running average follows about ten records."""
JUMP_LIMIT, SLOW_JUMP_LIMIT = 4.0, 6.5
"""In standard deviations of a jump. Independent values pass the first four times running less than once in 10^15
records. A slow feature stays wherever it gets to, so it needs a limit that is as rare to pass once."""
FAR_RECORDS = 4
"""Fewer records beyond the limit are outliers, not a change."""
AVERAGE_STEP = 2.0
"""No jump moves the average as if it were larger than this many units, so that outliers cannot carry it far."""
AVERAGE_LIMIT = 8.0
"""The running average itself alarms at this many of its standard deviations. Normal values would be safe at six, but
a flag that is set in one record of six needs eight."""
ORDINARY = 2.5
"""Within this many units of its centre, a feature is where it often is, however it got there."""

# The vector test: the Mahalanobis distance of a record's levels and jumps.
RIDGE = 0.2
"""Added to each variance, so that features which have always agreed may differ a little."""
TAIL = 5.0
"""A spiky feature is scaled so that the spikes it is known to have measure no more than this."""
COMPRESSION = 3.0
"""Values are compressed to below this size, so that many features a little off outweigh one far off."""
USUAL_SHARE = 0.99
VECTOR_LIMIT = 1.6
"""The limit, as a multiple of the score that `USUAL_SHARE` of the series' own records stay under."""
ODD_RECORDS = 3
"""One odd record is an outlier, so this many in a row must be odd. In a restless series incidents are as short as one
record, and one in which several features are odd is enough."""
THOROUGH_VALUES, THOROUGH_FLEET_VALUES = 1 << 22, 1 << 24
THINNING = 8
"""After that many values of its own or of all series, one that is not restless gets the vector test on one record in
this many, and on each after an odd one. It is the only test whose cost is more than a few operations a value."""

# The block tests: a CUSUM on each statistic of a block.
EVIDENCE = 17.0
"""The logarithm of the blocks between false alarms of one CUSUM, by Bernstein's inequality: a hundred CUSUMs then
raise about one in twenty million records."""
LEAST_BLOCKS = 3
"""No fewer blocks raise an alarm, so that a burst of outliers does not."""
LEAST_ALLOWANCE = 0.6
"""In standard deviations of a block's mean. For independent records it ignores shifts below a tenth of theirs."""
WANDER = 6.0
"""Slow movement does not average out, so a shift must exceed this many of its standard deviations."""
RELATION_STRIDE = 4
"""Relations are measured on one record in this many. A broken one shows within `LEAST_BLOCKS` even so."""
JOINT_FEATURES = 48
"""The joint test needs this many features that are not slow. Fewer are as well served by their own tests."""
SUSPECT = 0.2
"""With this share of the evidence for an alarm, a feature's records are kept out of its baseline."""
CLIP, LEVEL_CLIP, SPREAD_CLIP = 6.0, 8.0, 2.0
"""In units: where values are clipped before they are learnt, and before they enter a block's level and its spread.
The level must show a shift beyond `WANDER`. The spread must show a change in the bulk, whatever the tails do."""

# Restless series, such as a server's metrics: slow, with many features that have spikes.
SLOW_SERIES = 0.1
"""A series is slow if its features owe this share of their variance to slow movement, and else independent."""
SPIKY = 6.0
"""A feature is spiky if it has twice jumped this many standard deviations, which normal values never do."""
RESTLESS_SHARE = 0.1
"""A slow series is restless if this share of its features is spiky, and at least two. So is any spiky feature in it."""
RESTLESS_SHIFT = 4.0
"""In a restless series single features change their ways all the time. A shift of one counts only beyond this many
units and beyond its spikes, and a jump only at twice the usual limit."""

# Episodes.
CALM_RECORDS = 16
"""Alarms closer together than this are one episode."""
ACCEPT_AFTER = 4096
ACCEPT_SHARE = 16
"""A change is accepted once it has lasted `ACCEPT_AFTER` records, and this fraction of the series' life."""
ACCEPT_SOONEST = 512
"""The same for a restless series, in which lasting changes are routine."""
BRIEF = 8
"""In a restless series the shared model sees this many records of each episode, so that routine spikes become known."""
SILENT_SCORE = 2.0
"""Silence has no size, so it ranks with a shift of one standard deviation."""
LEAST_RETURNS = 32
"""A series can fall silent once it has come back this often after other series' records."""
