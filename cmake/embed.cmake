# deltatune_embed(TARGET FUNCTION PATTERN...) defines `EmbeddedFiles deltatune::FUNCTION()` in TARGET: the text
# files that match the patterns, in any folder below theirs, sorted by path. Every build looks for new ones.
function(deltatune_embed target function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
  list(FILTER paths EXCLUDE REGEX "/[.#][^/]*$|~$") # Editors' scratch files.
  list(TRANSFORM paths PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE files)

  # The list is a dependency too, so that removing a file is noticed.
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${function})
  file(CONFIGURE OUTPUT ${stem}.list CONTENT "@paths@" @ONLY)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_files.cmake)
  add_custom_command(
    OUTPUT ${stem}.cpp
    COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} -Dstem=${stem} -Dfunction=${function} -P ${script}
    DEPENDS ${files} ${stem}.list ${script}
    COMMENT "Embedding ${function}"
    VERBATIM)
  target_sources(${target} PRIVATE ${stem}.cpp)
endfunction()
