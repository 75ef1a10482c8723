deltatune_module(
  api
  SOURCES answer_constraint.cpp c/chat.cpp c/completion.cpp c/constraint.cpp c/errors.cpp c/event_queue.cpp c/hub.cpp
          c/model.cpp c/request.cpp c/sequence.cpp chat_settings.cpp completer.cpp conversation.cpp drafting.cpp gpu_backend.cpp inputs.cpp
          many.cpp model.cpp reply_builder.cpp running_sequence.cpp scheduler.cpp sequence.cpp turn.cpp
  USES dt_chat dt_cuda dt_engine dt_profile dt_reference dt_serve dt_state dt_text)

# What apps link. The command line links dt_api itself, so it runs from wherever it is copied.
add_library(deltatune SHARED $<TARGET_OBJECTS:dt_api>)
add_library(deltatune::deltatune ALIAS deltatune)
target_link_libraries(deltatune PRIVATE dt_api)
target_compile_features(deltatune INTERFACE cxx_std_17)
target_include_directories(deltatune INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_options(deltatune PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  deltatune
  PROPERTIES VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}
             LINKER_LANGUAGE CXX
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
