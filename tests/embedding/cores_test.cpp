#include "framework/runtime/cores.h"

#include <filesystem>

#include <omp.h>

#include "framework/runtime/free_memory.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

class CpuQuota : public testing::Test {
 protected:
  void write(const std::string& path, const std::string& contents) const {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    root.write(path, contents);
  }
  /// 0 without a quota.
  int cores() const { return runtime::cpu_quota(root.path()).value_or(runtime::CpuQuota{.cores = 0}).cores; }

  ScratchFolder root;
};

TEST_F(CpuQuota, IsTheTightestOfNestedGroupsOfVersionTwo) {
  write("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "0::/pods/pod:1/app\n");
  write("sys/fs/cgroup/pods/pod:1/app/cpu.max", "max 100000\n");
  EXPECT_EQ(cores(), 0);
  write("sys/fs/cgroup/pods/cpu.max", "850000 100000\n");
  EXPECT_EQ(cores(), 8);
  write("sys/fs/cgroup/pods/pod:1/cpu.max", "150000 50000\n");
  EXPECT_EQ(cores(), 3);
  write("sys/fs/cgroup/pods/pod:1/app/cpu.max", "20000 100000\n");
  EXPECT_EQ(cores(), 1);
}

TEST_F(CpuQuota, IsAtTheTopInAContainersOwnNamespace) {
  write("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_EQ(cores(), 4);
}

TEST_F(CpuQuota, IsFoundInTheMountedPartOfATreeOfVersionOne) {
  write("proc/self/mountinfo",
        "35 34 0:30 /docker/1f /sys/fs/cgroup/cpuset ro master:8 - cgroup cgroup rw,cpuset\n"
        "36 34 0:31 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n");
  write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f/job\n0::/\n");
  const std::string top = "sys/fs/cgroup/cpu,cpuacct/";
  for (const std::string& group : {top, top + "job/"}) {
    write(group + "cpu.cfs_quota_us", "-1\n");
    write(group + "cpu.cfs_period_us", "100000\n");
  }
  EXPECT_EQ(cores(), 0);
  write(top + "cpu.cfs_quota_us", "600000\n");
  EXPECT_EQ(cores(), 6);
  write(top + "job/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cores(), 2);
}

TEST_F(CpuQuota, IsNoneWhereTheFilesAreMissingOrUnreadable) {
  EXPECT_EQ(cores(), 0);
  write("proc/self/mountinfo", "nonsense\n30 23 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/cpu.max", "400000 0\n");
  EXPECT_EQ(cores(), 0);
}

using FreeMemory = CpuQuota;

TEST_F(FreeMemory, IsTheMachinesOrWhatTheTightestGroupLeaves) {
  EXPECT_EQ(runtime::free_memory(root.path()), std::nullopt);
  write("proc/meminfo", "MemTotal: 100 kB\nMemAvailable:    60 kB\nSwapFree: 4 kB\nHugePages_Free: 0\n");
  write("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  EXPECT_EQ(runtime::free_memory(root.path()), 64 * 1024);
  write("sys/fs/cgroup/pod/memory.max", "9000\n");
  write("sys/fs/cgroup/pod/memory.current", "8000\n");
  write("sys/fs/cgroup/pod/memory.stat", "anon 2000\nactive_file 1000\ninactive_file 5000\n");
  EXPECT_EQ(runtime::free_memory(root.path()), 7000);
}

TEST_F(FreeMemory, IsLimitedByAGroupOfVersionOne) {
  write("proc/meminfo", "MemAvailable: 60 kB\n");
  write("proc/self/mountinfo", "37 36 0:33 /docker/1f /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/1f\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 5000\n");
  EXPECT_EQ(runtime::free_memory(root.path()), 60 * 1024);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  EXPECT_EQ(runtime::free_memory(root.path()), 6000);
}

// It also runs under OMP_PROC_BIND.
TEST(UsableCores, AreAllOfTheProcesss) {
  const cpu_set_t cores = runtime::usable_cores();
  EXPECT_EQ(CPU_COUNT(&cores), omp_get_num_procs());
}

}  // namespace
}  // namespace graft::test
