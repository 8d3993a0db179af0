#pragma once

namespace burnish {

// Keeps so many threads busy for a moment, and returns the share of that time in which they had a
// core. It is near 1 unless other work competes for the processor.
double free_share_of_cores(int threads);

}  // namespace burnish
