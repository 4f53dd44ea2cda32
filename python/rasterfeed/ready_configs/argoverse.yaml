# Argoverse 2 Motion Forecasting: 5 s of the past, and 6 s to predict. The image has 25 channels.
model_params:
  history_num_frames: 49
  future_num_frames: 60
  step_time: 0.1
  render_ego_history: true

raster_params:
  raster_size: [224, 224]
  pixel_size: [0.5, 0.5] # In metres, so the image shows 84 m ahead of the agent and 28 m behind it.
  ego_center: [0.25, 0.5]
  map_type: py_semantic
  # All 50 frames would take 100 channels, so these are drawn. history_positions still has every frame.
  history_box_frames: [0, 1, 2, 4, 6, 10, 15, 20, 30, 40, 49]
  filter_agents_threshold: 0.5
  set_origin_to_bottom: true
