#include "tuner/page/frame.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tuner/page/phrases.hpp"

namespace deltatune {
namespace {

constexpr std::string_view page_style =
#include "page_style.inc"
    ;

constexpr std::string_view page_frame = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>deltatune {0}</title>
<style>
{1}</style>
</head>
<body>
<h1>deltatune <span>{0}</span></h1>
{2}</body>
</html>
)";

}  // namespace

std::string whole_page(std::string_view title, const std::string& body) {
  return fmt::format(page_frame, title, page_style, body);
}

std::string page_section(std::string_view title, std::string_view explanation, const std::string& content) {
  if (content.empty()) return "";
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title, explanation, content);
}

std::string figure(const std::string& caption, const std::string& content) {
  return content.empty() ? ""
                         : fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", caption, content);
}

std::string with_legend(const std::string& legend, const std::string& figures) {
  if (figures.empty()) return "";
  return fmt::format(R"(<p class="legend">{}</p><div class="figures">{}</div>)", legend, figures);
}

std::string bar_row(const std::string& name, const std::string& bars, const std::string& result) {
  return fmt::format(R"(<div class="bar"><span>{}</span>{}<b>{}</b></div>)", name, bars, result);
}

std::string paired_bars(double grey_seconds, double coloured_seconds, double longest) {
  const auto bar = [&](std::string_view kind, double seconds) {
    return fmt::format(R"(<div><i class="{}" style="width:{:.1f}%"></i>{}</div>)", kind,
                       80 * std::min(seconds / longest, 1.0), duration_text(seconds));
  };
  return fmt::format(R"(<div class="pair">{}{}</div>)", bar("default", grey_seconds),
                     bar("tuned", coloured_seconds));
}

}  // namespace deltatune
