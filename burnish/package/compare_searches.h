#pragma once

#include "burnish/report/report.h"

// How two searches on one model compare, by their reports.

namespace burnish {

// Whether Ctrl-C, the time limit or a failure kept it from trying all that it would have.
bool was_cut_short(const Report& report);

// Whether the newer search was cut short, and may have found less than the older one for that.
bool falls_short_of(const Report& newer, const Report& older);

// Whether the older winner may stand in for the newer: it meets all that the newer search was
// asked for and nothing in that search speaks against it, or the user called that search off.
bool may_stand_in(const Report& older, const Report& newer, bool same_side_files);

}  // namespace burnish
