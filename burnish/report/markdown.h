#pragma once

#include <string>
#include <vector>

namespace burnish {

// Printable text that stays text: a model's name or a runtime's message makes no markup.
std::string markdown_text(const std::string& text);

// The first row is the header. `figures` says which columns stand on the right.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows,
                           const std::vector<bool>& figures);

// After a blank line; empty for no items.
std::string markdown_list(const std::vector<std::string>& items);

}  // namespace burnish
