deltatune_module(
  compare
  SOURCES baselines.cpp
          compare.cpp
          comparison.cpp
          findings.cpp
          gate.cpp
          history.cpp
          json_report.cpp
          page.cpp
          page_history.cpp
          page_sections.cpp
          results.cpp
          row_history.cpp
          text_report.cpp
          verdict.cpp
          wording.cpp
  USES Boost::headers dt_page dt_support dt_terminal)
