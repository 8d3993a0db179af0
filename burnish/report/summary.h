#pragma once

#include <string>
#include <vector>

#include "burnish/runtime/json.h"

namespace burnish {

struct ReportRow {
  bool winner = false;
  std::string name;
  std::string runtime;  // with the settings that are not the default
  std::string time;
  std::string speedup;
  std::string drop;
  std::string size;
  std::string reason;
  std::string rate;  // tokens a second, or samples if that is the goal; else empty
};

// What one budget would buy.
struct Offer {
  bool winner = false;
  std::string budget;
  std::string gain;
  std::string candidate;
  std::string evidence;
};

// What the terminal and the page both show. Every string is printable.
struct ReportView {
  std::string source;
  std::string processor;
  std::string job;  // the samples, the batch and the budget
  ReportRow header;
  std::vector<ReportRow> rows;
  std::vector<std::string> legend;
  // The front with the winner, by budget. It is empty if it has no other lossy candidate.
  std::vector<Offer> offers;
  std::vector<std::string> notes;
  std::string verdict;
  std::string next_step;
};

// Throws InputError if the JSON is not a report.
ReportView view_of(const Json& report);

}  // namespace burnish
