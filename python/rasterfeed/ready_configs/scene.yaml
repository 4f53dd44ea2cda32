# The scene sample, for any source. These are its defaults, so any key may be left out.
scene:
  subjects: scored # Or focal, all or ego. With scene, a sample is a whole scene.
  frame: subject # Or ego or world.
  time: {past: 1.0, future: 8.0, step: 0.1} # In seconds.
  agents: {seen: past, radius: 100, order: nearest, count: 128} # With `count: null` they are ragged.
  map:
    kinds: [lane, road_edge, crosswalk]
    parts: [centre] # Lanes may also have left and right.
    radius: 100
    order: nearest
    resample: 0.5 # The longest step between two points, in metres.
    points: 20
    count: 256
    links: true
  route: false
