deltatune_module(
  cache
  SOURCES kv_format.cpp
          layout.cpp
          pool.cpp
          prefix_cache.cpp
          prefix_tree.cpp
          sequence_cache.cpp
          slab_allocator.cpp
          snapshot.cpp
  USES dt_device dt_model)
