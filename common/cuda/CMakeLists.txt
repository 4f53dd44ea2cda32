rasterfeed_part(SOURCES cuda.cpp USES common/protocol)
target_link_libraries(rasterfeed_common_cuda PUBLIC CUDA::cudart_static)
