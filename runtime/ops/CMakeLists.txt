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
          plan.cpp
          problem.cpp
          projection_cublas.cpp
          projection_mat_vec.cpp
          projection_wgmma.cpp
          registry.cpp
          schedules.cpp
          settings.cpp
  USES dt_device dt_jit)
