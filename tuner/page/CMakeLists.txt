set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css)
file(READ page.css style)
file(CONFIGURE OUTPUT page_style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)

deltatune_module(
  page
  SOURCES frame.cpp line_chart.cpp phrases.cpp trend_chart.cpp
  USES dt_support dt_terminal)
target_include_directories(dt_page PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
