rasterfeed_part(
  SOURCES polylines.cpp
  USES common/base)
target_compile_options(rasterfeed_python_polylines PRIVATE -fno-math-errno -fno-trapping-math)
