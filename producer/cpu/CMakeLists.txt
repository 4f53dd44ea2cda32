rasterfeed_part(HIGHWAY painter.cpp USES producer/draw_list)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Otherwise GCC builds each vector constant anew from an integer register, with three instructions.
  target_compile_options(rasterfeed_producer_cpu PRIVATE -mtune=znver2 -mtune-ctrl=^inter_unit_moves_to_vec)
endif()
rasterfeed_add_helper(rasterfeed-cpu main.cpp)
rasterfeed_use(rasterfeed-cpu PRIVATE producer/cpu producer/worker)
