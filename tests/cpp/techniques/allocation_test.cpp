#include "burnish/techniques/allocation.h"

#include <gmock/gmock.h>

namespace burnish {
namespace {

using testing::ElementsAre;

// The third knob's last option is a bargain that its first one hides.
std::vector<Knob> knobs() {
  return {{{0, 0}, {4, 1}, {6, 5}}, {{0, 0}, {1, 1}}, {{0, 0}, {1, 3}, {9, 3}}};
}

TEST(Allocation, SpendsDamageWhereItSavesMost) {
  EXPECT_THAT(spend(knobs(), 0.5), ElementsAre(0, 0, 0));
  EXPECT_THAT(spend(knobs(), 2), ElementsAre(1, 1, 0));
  EXPECT_THAT(spend(knobs(), 4), ElementsAre(1, 0, 2));
  EXPECT_EQ(total(knobs(), spend(knobs(), 100)).saving, 16);
}

TEST(Allocation, ReachesASavingWithLittleDamage) {
  EXPECT_THAT(reach(knobs(), 13), ElementsAre(1, 0, 2));
}

}  // namespace
}  // namespace burnish
