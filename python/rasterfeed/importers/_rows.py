"""The structs of common/store that Python writes or reads. With `align`, NumPy pads them as the compiler does."""

import numpy as np

_LABELS = ("kind", "type", "left_marking", "right_marking", "turn", "shows", "flags", "source_type")

FEATURE = np.dtype([("key", "<u8"), ("speed_limit", "<f8"), *((name, "u1") for name in _LABELS)], align=True)
IN_JUNCTION, INTERPOLATING, ON_ROUTE = 1, 2, 16  # Bits of a feature's flags.
RECORDED_FEATURE = np.dtype(
    [("place", "<u4"), ("points", "<u4"), ("reversed", "?"), ("turned", "u1"), ("feature", FEATURE)], align=True
)
RECORDED_TRACK = np.dtype([("track", "<i8"), ("moving_distance", "<f8"), ("valid_share", "<f8")], align=True)
LINK = np.dtype([("target", "<u4"), ("places", "<i4", 4), ("kind", "u1"), ("type", "u1")], align=True)
LIGHT = np.dtype([("key", "<u8"), ("stop_point", "<f8", 3)], align=True)
SIGNAL = np.dtype([("light", "<u2"), ("state", "u1")], align=True)
MIXED_LABELS = np.dtype([("frame", "<u4"), ("track", "<u4"), ("label_probabilities", "<f4", 17)], align=True)
TRACK_DETAIL = np.dtype(
    [("predict_order", "<i4"), ("difficulty", "i1"), ("category", "i1"), ("of_interest", "?"), ("agent_class", "i1")],
    align=True,
)
RAW_STATE = np.dtype(
    [
        *(("track", "<u4"), ("frame", "<u4"), ("position", "<f8", 2), ("z", "<f8"), ("extent", "<f4", 3)),
        *(("yaw", "<f4"), ("velocity", "<f4", 2), ("valid", "<u4")),
    ],
    align=True,
)
