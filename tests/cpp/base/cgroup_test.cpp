#include "burnish/base/cgroup.h"

#include <gtest/gtest.h>

#include "burnish/base/file.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

struct Cgroups : testing::Test {
  void put(const std::string& name, const std::string& text) const {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }

  ScratchFolder scratch;
  fs::path root = scratch.path();
};

TEST_F(Cgroups, TakesTheTightestOfAllAncestors) {
  put("cgroup", "0::/jobs/mine\n");
  put("mountinfo", strf("30 1 0:2 / {}/v2 rw shared:4 - cgroup2 cgroup2 rw\n", root.string()));
  put("v2/jobs/cpu.max", "250000 100000\n");
  put("v2/jobs/mine/cpu.max", "max 100000\n");
  put("v2/jobs/memory.max", "9000\n");
  put("v2/jobs/memory.current", "8000\n");
  put("v2/jobs/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 500\n");
  put("v2/jobs/mine/memory.max", "5000\n");
  put("v2/jobs/mine/memory.current", "100\n");
  put("v2/others/memory.max", "1\n");
  EXPECT_EQ(group_limits(root).cores, 2);
  EXPECT_EQ(group_limits(root).free_memory, 3500);
}

TEST_F(Cgroups, ReadsVersionOneFromAMountOfASubtree) {
  put("cgroup", "4:memory:/box/job\n3:cpuset:/\n2:cpu,cpuacct:/box/job\n0::/\n");
  put("mountinfo", strf("30 1 0:2 /box {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                        "31 1 0:3 /box {0}/memory rw - cgroup cgroup rw,memory\n",
                        root.string()));
  put("cpu/cpu.cfs_quota_us", "-1\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  put("cpu/job/cpu.cfs_quota_us", "300000\n");
  put("cpu/job/cpu.cfs_period_us", "100000\n");
  put("memory/job/memory.limit_in_bytes", "9223372036854771712\n");
  put("memory/memory.limit_in_bytes", "4000\n");
  put("memory/memory.usage_in_bytes", "3000\n");
  put("memory/memory.stat", "inactive_file 7\ntotal_inactive_file 1000\n");
  EXPECT_EQ(group_limits(root).cores, 3);
  EXPECT_EQ(group_limits(root).free_memory, 2000);
}

TEST_F(Cgroups, FindsNoLimitWithoutGroups) {
  EXPECT_FALSE(group_limits(root).cores);
  EXPECT_FALSE(group_limits(root).free_memory);
}

}  // namespace
}  // namespace burnish
