deltatune_test(
  model
  SOURCES checkpoint_test.cpp id_list_test.cpp random_weights_test.cpp weight_type_test.cpp
  USES dt_harness dt_model)
