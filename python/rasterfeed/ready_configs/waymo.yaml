# Waymo Open Motion: 1 s of the past, and 8 s to predict. The image has 25 channels.
model_params:
  history_num_frames: 10
  future_num_frames: 80
  step_time: 0.1
  render_ego_history: true

raster_params:
  raster_size: [224, 224]
  pixel_size: [0.7, 0.7] # In metres. A car goes far in 8 s, so the image shows 118 m ahead and 39 m behind.
  ego_center: [0.25, 0.5]
  map_type: py_semantic
  filter_agents_threshold: 0.5
  disable_traffic_light_faces: false
  set_origin_to_bottom: true
