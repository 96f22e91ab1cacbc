"""The seconds that labelling is assumed to take, for planning and for the simulated crowd."""

DRAW = 7.0
"""To draw a box (Papadopoulos et al., 2017)."""
LOOK = 2.0
"""To look at a photo."""
ACCEPT = 2.0
"""To accept a suggested box."""
TILE = 1.0
"""To judge a tile on a sheet."""
