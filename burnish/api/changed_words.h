#pragma once

#include <string>
#include <vector>

#include "burnish/api/host.h"
#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// The fewest words to replace, add and remove to turn the one text into the other, and the words of
// the first. Case and punctuation do not count, as far as they are ASCII's.
struct WordEdits {
  size_t edits = 0;
  size_t words = 0;
};
WordEdits word_edits(const std::string& reference, const std::string& text);

// If the winner is a lossy model of speech, it and the lossless one transcribe some of the held-out
// recordings, and a note says how their words differ. Nothing is decided by it.
void note_changed_words(const Job& job, const SideFiles& side_files, const Host& host,
                        Result& result);

}  // namespace burnish
