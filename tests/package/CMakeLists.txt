# A user's project. check.cmake builds it against an installed rasterfeed.
cmake_minimum_required(VERSION 3.22)
project(trainer CXX)
find_package(rasterfeed 0.1 REQUIRED)
add_executable(trainer trainer.cpp)
target_link_libraries(trainer PRIVATE rasterfeed::rasterfeed)

add_executable(release_0_1 release_0_1.cpp)
target_link_libraries(release_0_1 PRIVATE rasterfeed::rasterfeed)
