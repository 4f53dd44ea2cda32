# A user's project. check.cmake builds it against an installed rasterfeed.
cmake_minimum_required(VERSION 3.22)
project(trainer C CXX)
find_package(rasterfeed 0.1 REQUIRED)
add_executable(trainer trainer.cpp)
target_link_libraries(trainer PRIVATE rasterfeed::rasterfeed)

add_executable(live ../../examples/live.cpp)
target_link_libraries(live PRIVATE rasterfeed::rasterfeed)

find_package(Torch QUIET)
if(Torch_FOUND)
  add_executable(torch_trainer torch_trainer.cpp)
  target_link_libraries(torch_trainer PRIVATE rasterfeed::rasterfeed torch)
endif()
