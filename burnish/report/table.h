#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

using Cells = std::vector<std::string>;

// What the terminal, Markdown and the page can all show. A kind is a class of the style sheet.
struct Table {
  struct Column {
    std::string title;
    std::string kind;  // "name", "figure", "words", "bar" or none; figures stand on the right
  };
  struct Cell {
    std::string text;
    std::string detail;         // on the page, a second and fainter line
    std::optional<double> bar;  // on the page, its length in any unit
  };
  struct Row {
    std::vector<Cell> cells;
    std::string kind;  // such as "winner"
  };

  std::vector<Column> columns;
  std::vector<Row> rows;
  std::string title;

  void add_row(const Cells& texts, const std::string& kind = "");
  void remove_column(size_t index);
};

// Printable lines with aligned columns. Those with an 'r' in `sides` stand on the right.
std::string aligned(const std::vector<Cells>& rows, std::string_view sides = "",
                    std::string_view indent = "");

// Indented, with a mark at the winner.
std::string table_text(const Table& table, bool with_header = true);

}  // namespace burnish
