// The pieces of a self-contained HTML page. All arguments are HTML, and what has no content comes out empty.
#pragma once

#include <string>
#include <string_view>

namespace deltatune {

std::string whole_page(std::string_view title, const std::string& body);
std::string page_section(std::string_view title, std::string_view explanation, const std::string& content);
std::string figure(const std::string& caption, const std::string& content);
std::string with_legend(const std::string& legend, const std::string& figures);

std::string bar_row(const std::string& name, const std::string& bars, const std::string& result);

/// A grey bar over a coloured one, each with its time. `longest` fills the row.
std::string paired_bars(double grey_seconds, double coloured_seconds, double longest);

}  // namespace deltatune
