"""l5kit's raster samples."""

IMAGE = "image"
TARGET_IMAGE = "target_image"
IMAGE_KEYS = IMAGE, TARGET_IMAGE
RASTER_FROM_WORLD = "raster_from_world"
