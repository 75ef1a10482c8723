# Run at every build with SOURCE and OUTPUT set. OUTPUT is touched only when the commit changes.
set(commit unknown)
if(EXISTS ${SOURCE}/.git)
  execute_process(
    COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
    OUTPUT_VARIABLE described
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(described)
    set(commit ${described})
  endif()
endif()
configure_file(${SOURCE}/tuner/version/version.cpp.in ${OUTPUT} @ONLY)
