"""l5kit's raster samples."""

IMAGE = "image"
GOAL_IMAGE = "goal_image"
TARGET_IMAGE = "target_image"
IMAGE_KEYS = IMAGE, GOAL_IMAGE, TARGET_IMAGE
RASTER_FROM_WORLD = "raster_from_world"
