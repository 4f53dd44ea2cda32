if(RASTERFEED_CUDA)
  rasterfeed_part(
    SOURCES assembler.cpp draw.cu drawer.cpp expand.cu pools.cpp staged_batch.cpp
    USES common/cuda common/raster common/trace consumer/assemble)
  # A fused multiply-add in the geometry would move points across l5kit's 1/512 px steps.
  target_compile_options(rasterfeed_consumer_assemble_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
else()
  rasterfeed_part(SOURCES absent.cpp USES consumer/assemble)
endif()
