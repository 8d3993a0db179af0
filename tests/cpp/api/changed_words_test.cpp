#include "burnish/api/changed_words.h"

#include <gtest/gtest.h>

namespace burnish {
namespace {

TEST(WordEdits, AreTheFewestAndIgnoreCaseAndPunctuation) {
  EXPECT_EQ(word_edits(" Well, it's LATE.", "well its late").edits, 0);
  EXPECT_EQ(word_edits("a b c d e f", "b c x e f g").edits, 3);
  EXPECT_EQ(word_edits("a b - c", "").edits, 3);
  EXPECT_EQ(word_edits("a b - c", "").words, 3);
  EXPECT_EQ(word_edits("", "a b").edits, 2);
}

}  // namespace
}  // namespace burnish
