# It needs neither OpenCV nor the source tree, so it can be copied to a machine with a GPU, together with libexec/.
rasterfeed_tests(LABEL gpu
  SOURCES draw_test.cpp gpu_test.cpp pinning_test.cpp)
