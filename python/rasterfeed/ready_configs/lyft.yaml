# Lyft Level 5 Prediction, as in its competition: 1 s of the past, and 5 s to predict. The image has 25 channels.
model_params:
  history_num_frames: 10
  future_num_frames: 50
  step_time: 0.1
  render_ego_history: true

raster_params:
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5] # In metres, so the image shows 84 m ahead of the agent and 28 m behind it.
  ego_center: [0.25, 0.5]
  map_type: py_semantic
  semantic_map_key: semantic_map/semantic_map.pb
  dataset_meta_key: meta.json
  filter_agents_threshold: 0.5
  disable_traffic_light_faces: false
  set_origin_to_bottom: true
