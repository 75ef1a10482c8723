set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css)
file(READ page.css style)
file(CONFIGURE OUTPUT page_style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)

deltatune_module(
  compare
  SOURCES baselines.cpp
          compare.cpp
          comparison.cpp
          findings.cpp
          json_report.cpp
          line_chart.cpp
          page.cpp
          page_sections.cpp
          results.cpp
          text_report.cpp
          verdict.cpp
          wording.cpp
  USES Boost::headers dt_support dt_terminal)
target_include_directories(dt_compare PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
