#include "burnish/engine/threads.h"

#include <gtest/gtest.h>

#include <barrier>

namespace burnish::engine {
namespace {

TEST(Team, DoesEachTaskOnceWithAnyNumberOfThreads) {
  for (const size_t threads : {1, 2, 5, 64, 100}) {
    ThreadPool pool(threads, std::chrono::microseconds(threads % 2 * 100));
    Team& team = pool.team();
    ASSERT_EQ(team.seats(), std::min<size_t>(threads, 64));
    for (size_t round = 0; round < 100; ++round) {
      const size_t width = 1 + round % team.seats();
      std::vector<int> done(round * 7 % 90);
      std::vector<size_t> by_seat(width);
      team.run(done.size(), width, [&](size_t index, size_t seat) {
        ++done[index];
        ++by_seat.at(seat);
      });
      ASSERT_EQ(done, std::vector<int>(done.size(), 1));
    }
  }
}

TEST(Team, WakesItsHelpers) {
  ThreadPool pool(3, {});
  std::barrier meeting(3);
  for (int round = 0; round < 20; ++round) {
    std::atomic<unsigned> seats = 0;
    pool.team().run(3, 3, [&](size_t, size_t seat) {
      seats |= 1U << seat;
      meeting.arrive_and_wait();
    });
    EXPECT_EQ(seats, 7);
  }
}

TEST(Team, DoesNotWaitForAHelperThatNeverComes) {
  Team team;
  const size_t seat = team.take_seat();
  size_t done = 0;
  team.run(10, team.seats(), [&](size_t, size_t) { ++done; });
  EXPECT_EQ(done, 10);
  team.dismiss();
  team.help(seat);
}

}  // namespace
}  // namespace burnish::engine
