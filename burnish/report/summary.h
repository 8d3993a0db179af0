#pragma once

#include <string>
#include <vector>

#include "burnish/report/report.h"
#include "burnish/report/table.h"

namespace burnish {

// What the terminal, Markdown and the page all show of a report or a bench.
struct Summary {
  std::string source;
  std::string processor;
  std::string job;  // the samples, the batch and the budget
  std::vector<Table> tables;
  std::vector<std::string> legend;
  std::vector<std::string> notes;
  std::string verdict;
  std::string next_step;
  // The front with the winner, by budget. It has no rows if there is no other lossy candidate.
  Table offers;
};

// Its one table has the candidates.
Summary summary_of(const Report& report);

std::string summary_text(const Summary& summary);
std::string summary_markdown(const Summary& summary);

// A candidate's row of that table.
struct CandidateCells {
  std::string name;
  std::string runtime;  // with the settings that are not the default
  std::string time;
  std::string rate;  // tokens a second, or samples
  std::string speedup;
  std::string drop;
  std::string size;
  std::string reason;

  std::string title() const { return name + " on " + runtime; }
  // The same for a sentence.
  std::string mention() const { return "'" + name + "' on " + runtime; }
};

CandidateCells cells_of(const Report& report, size_t index);

// Its speed-up without the interval.
std::string speedup_cell(const Candidate& candidate);

}  // namespace burnish
