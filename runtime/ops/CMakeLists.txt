deltatune_module(
  ops
  SOURCES attention.cpp
          attention_cublas.cpp
          attention_fused.cpp
          attention_rows.cpp
          catalog.cpp
          deltanet.cpp
          deltanet_blocks.cpp
          deltanet_registers.cpp
          deltanet_tokens.cpp
          operands.cpp
          operation.cpp
          plan.cpp
          problem.cpp
          projection_cublas.cpp
          projection_mat_vec.cpp
          projection_wgmma.cpp
          quantised_expand.cpp
          quantised_one_row.cpp
          quantised_tiles.cpp
          quantised_wgmma.cpp
          registry.cpp
          schedules.cpp
          settings.cpp
          tasks.cpp
  USES dt_device dt_jit dt_model)
