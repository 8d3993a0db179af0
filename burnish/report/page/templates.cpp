#include "burnish/report/page/templates.h"

#include <inja/inja.hpp>

#include "burnish/report/fields.h"
#include "burnish/report/printable.h"

namespace burnish::page {

std::string render(const std::string& file, const Json& data) {
  inja::Environment environment;
  environment.set_html_autoescape(file.ends_with(".html"));
  environment.set_trim_blocks(true);
  environment.set_search_included_templates_in_files(false);
  const auto files = template_files();
  for (const auto& [name, text] : files)
    environment.include_template(name, environment.parse(text));
  return environment.render(files.at(file), inja::json(sanitized(data, printable)));
}

}  // namespace burnish::page
