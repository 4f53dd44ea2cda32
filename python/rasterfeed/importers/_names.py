"""The names of the values that stores hold. Each list is in the order of its C++ enum."""

CLASSES = (
    *("not_set", "unknown", "dontcare", "car", "van", "tram", "bus", "truck", "emergency_vehicle", "other_vehicle"),
    *("bicycle", "motorcycle", "cyclist", "motorcyclist", "pedestrian", "animal", "research_dontcare"),
)
ROLES = ("context", "scored", "focal")

KINDS = (
    *("lane", "crosswalk", "drivable_area", "road_line", "road_edge", "speed_bump", "driveway", "stop_sign"),
    *("sidewalk", "parking_zone", "keep_clear_zone", "stop_line", "traffic_light", "signal_face", "other"),
)
LANE_TYPES = ("freeway", "street", "bike", "bus")
MARKINGS = (
    *("unmarked", "broken_white", "solid_white", "double_solid_white", "double_broken_white", "broken_solid_white"),
    *("solid_broken_white", "broken_yellow", "solid_yellow", "double_solid_yellow", "double_broken_yellow"),
    *("broken_solid_yellow", "solid_broken_yellow", "passing_yellow", "solid_blue", "curb", "red_curb", "yellow_curb"),
)
EDGE_TYPES = ("boundary", "median")
TYPES = ("unknown", *LANE_TYPES, *MARKINGS, *EDGE_TYPES)
TURNS = ("unknown", "through", "left", "sharp_left", "right", "sharp_right", "u_turn")
PARTS = ("line", "left", "right", "outline", "hole")
LINKS = (
    *("successor", "predecessor", "left_neighbour", "right_neighbour", "left_boundary", "right_boundary"),
    *("control", "controlled", "yields_to", "left_marking", "right_marking"),
)

LANE_SIGNALS = (
    *("unknown", "red_arrow", "yellow_arrow", "green_arrow", "red", "yellow", "green"),
    *("flashing_red", "flashing_yellow"),
)
SIGNALS = (*LANE_SIGNALS, "lit", "dark")

SCOPES = ("scene", "track", "state")
ATTRIBUTE_TYPES = ("bool", "int", "float", "str")
NO_VALUE = -(2**63)
