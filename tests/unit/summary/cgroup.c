#include "scratch.h"
#include "stats/cgroup/counters.h"
#include "stats/cgroup/names.h"
#include "support/base/file.h"
#include "support/testing.h"

#define check_figure(figures, figure, expected)                                                    \
    do {                                                                                           \
        ck_assert(figures_have(&(figures), figure));                                               \
        ck_assert_uint_eq((figures).value[figure], expected);                                      \
    } while (0)

static struct figures measure(const char *mount, const char *path)
{
    AUTO_CGROUP struct cgroup root = cgroup_open_root(mount);
    AUTO_CGROUP struct cgroup cgroup = cgroup_open(&root, path ? path : "/");
    ck_assert_int_ge(cgroup.fd, 0);
    struct figures figures = {0};
    (path ? cgroup_measure : cgroup_measure_root)(&cgroup, &figures);
    return figures;
}

START_TEST(names_of_both_drivers)
{
    struct cgroup_name name;
    ck_assert(name_is_kubepods("kubepods"));
    ck_assert(name_is_kubepods("kubepods.slice"));
    ck_assert(name_is_kubepods("kubelet-kubepods.slice"));
    ck_assert(!name_is_kubepods("kubepods-burstable.slice"));
    ck_assert(name_is_qos_class("besteffort"));
    ck_assert(name_is_qos_class("kubepods-burstable.slice"));
    ck_assert(!name_is_qos_class("kubepods-burstable-pod1_2.slice"));

    const char *pods[] = {"pod12-ab", "kubepods-pod12_ab.slice",
                          "kubepods-burstable-pod12_ab.slice"};
    for (size_t i = 0; i < ARRAY_SIZE(pods); i++) {
        ck_assert(name_to_pod_uid(pods[i], &name));
        ck_assert_str_eq(name.text, "12-ab");
    }
    ck_assert(!name_to_pod_uid("system.slice", &name));
    ck_assert(!name_to_pod_uid("pod", &name));

    const char *containers[] = {"f00d", "cri-containerd-f00d.scope", "crio-f00d.scope",
                                "crio-f00d"};
    for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
        ck_assert(name_to_container_id(containers[i], &name));
        ck_assert_str_eq(name.text, "f00d");
    }
    ck_assert(!name_to_container_id("crio-conmon-f00d.scope", &name));
    ck_assert(!name_to_container_id("run-f00d-rootfs.mount", &name));
}

START_TEST(a_jobs_pod_is_known_by_its_cgroups_name)
{
    struct cgroup_name name = job_cgroup_pod(&(struct job_pod){"prod", "dump", "dump-x1", "12-ab"});
    struct job_pod pod;
    ck_assert(job_cgroup_parse(&name, &pod));
    ck_assert_str_eq(pod.namespace_name, "prod");
    ck_assert_str_eq(pod.job, "dump");
    ck_assert_str_eq(pod.name, "dump-x1");
    ck_assert_str_eq(pod.uid, "12-ab");
    ck_assert(!job_cgroup_parse(&(struct cgroup_name){"a_b_c"}, &pod));
    ck_assert(!job_cgroup_parse(&(struct cgroup_name){"a_b_c_d_e"}, &pod));
}

START_TEST(both_versions_give_the_same_figures)
{
    scratch_enter();
    scratch_write("v1/cpuacct/c/cpuacct.usage", "7000\n");
    scratch_write("v1/memory/c/memory.usage_in_bytes", "900\n");
    scratch_write("v1/memory/c/memory.limit_in_bytes", "1000\n");
    scratch_write("v1/memory/c/memory.memsw.limit_in_bytes", "1050\n");
    scratch_write("v1/memory/c/memory.stat",
                  "rss 1\npgfault 1\ninactive_file 1\ntotal_rss_huge 1\ntotal_rss 500\n"
                  "total_swap 20\ntotal_pgfault 44\ntotal_pgmajfault 4\ntotal_inactive_file 300\n");
    scratch_write("v2/cgroup.controllers", "cpu memory\n");
    scratch_write("v2/c/cpu.stat", "usage_usec 7\nuser_usec 1\n");
    scratch_write("v2/c/memory.current", "900\n");
    scratch_write("v2/c/memory.max", "1000\n");
    scratch_write("v2/c/memory.swap.current", "20\n");
    scratch_write("v2/c/memory.swap.max", "50\n");
    scratch_write("v2/c/memory.stat", "anon_thp 1\ninactive_anon 1\nanon 500\ninactive_file 300\n"
                                      "pgfault 44\npgmajfault 4\n");
    struct figures first = measure("v1", "c");
    struct figures second = measure("v2", "c");
    ck_assert_int_eq(memcmp(&first, &second, sizeof(first)), 0);
    check_figure(first, FIGURE_CPU_USAGE, 7000);
    check_figure(first, FIGURE_MEMORY_USAGE, 900);
    check_figure(first, FIGURE_WORKING_SET, 600);
    check_figure(first, FIGURE_MEMORY_AVAILABLE, 400);
    check_figure(first, FIGURE_RSS, 500);
    check_figure(first, FIGURE_PAGE_FAULTS, 44);
    check_figure(first, FIGURE_MAJOR_PAGE_FAULTS, 4);
    check_figure(first, FIGURE_SWAP_USAGE, 20);
    check_figure(first, FIGURE_SWAP_AVAILABLE, 30);
}

START_TEST(both_roots_give_the_same_working_set)
{
    scratch_enter();
    scratch_write("v1/memory/memory.usage_in_bytes", "900\n");
    scratch_write("v1/memory/memory.stat", "total_rss 500\ntotal_inactive_file 300\n");
    scratch_write("v2/cgroup.controllers", "cpu memory\n");
    scratch_write("v2/memory.stat", "anon 500\nfile 400\nkernel 250\ninactive_file 300\n");
    struct figures first = measure("v1", NULL);
    struct figures second = measure("v2", NULL);
    check_figure(first, FIGURE_WORKING_SET, 600);
    ck_assert_int_eq(memcmp(&first, &second, sizeof(first)), 0);
}

START_TEST(nothing_wraps_and_the_unknown_is_left_out)
{
    scratch_enter();
    scratch_write("v2/cgroup.controllers", "");
    scratch_write("v2/over/memory.current", "900\n");
    scratch_write("v2/over/memory.max", "100\n");
    scratch_write("v2/over/memory.swap.current", "20\n");
    scratch_write("v2/over/memory.swap.max", "0\n");
    scratch_write("v2/over/memory.stat", "inactive_file 0\n");
    struct figures over = measure("v2", "over");
    check_figure(over, FIGURE_MEMORY_AVAILABLE, 0);
    check_figure(over, FIGURE_SWAP_AVAILABLE, 0);

    scratch_write("v2/free/memory.current", "100\n");
    scratch_write("v2/free/memory.max", "max\n");
    scratch_write("v2/free/memory.stat", "inactive_file 200\n");
    scratch_write("v2/free/cpu.stat", "usage_usec 99999999999999999999999\n");
    struct figures unlimited = measure("v2", "free");
    check_figure(unlimited, FIGURE_WORKING_SET, 0);
    ck_assert_uint_eq(unlimited.known,
                      (UINT64_C(1) << FIGURE_WORKING_SET) | (UINT64_C(1) << FIGURE_MEMORY_USAGE));

    scratch_write("v1/memory/free/memory.usage_in_bytes", "100\n");
    scratch_write("v1/memory/free/memory.limit_in_bytes", "9223372036854771712\n");
    scratch_write("v1/memory/free/memory.stat", "total_inactive_file 0\n");
    ck_assert_uint_eq(measure("v1", "free").known, unlimited.known);
}

START_TEST(pressure_is_in_nanoseconds)
{
    scratch_enter();
    scratch_write("cpu.pressure", "some avg10=12.05 avg60=0.50 avg300=100.00 total=4711\n");
    struct figures figures = {0};
    pressure_read(AT_FDCWD, "cpu.pressure", FIGURE_CPU_PRESSURE, &figures);
    check_figure(figures, FIGURE_CPU_PRESSURE + PRESSURE_TOTAL, 4711000);
    check_figure(figures, FIGURE_CPU_PRESSURE + PRESSURE_AVG10, 1205);
    check_figure(figures, FIGURE_CPU_PRESSURE + PRESSURE_AVG60, 50);
    check_figure(figures, FIGURE_CPU_PRESSURE + PRESSURE_AVG300, 10000);
    ck_assert(!figures_have(&figures, FIGURE_CPU_PRESSURE + PRESSURE_FULL));
}

START_TEST(processes_are_found_where_crun_puts_them)
{
    scratch_enter();
    scratch_write("v2/cgroup.controllers", "");
    scratch_write("v2/crio-f00d.scope/cgroup.procs", "");
    scratch_write("v2/crio-f00d.scope/container/cgroup.procs", "41\n42\n");
    scratch_write("v2/crio-f00d.scope/container/init.scope/cgroup.procs", "43\n");
    AUTO_CGROUP struct cgroup root = cgroup_open_root("v2");
    AUTO_CGROUP struct cgroup scope = cgroup_open(&root, "crio-f00d.scope");
    struct processes processes = cgroup_processes(&scope);
    ck_assert_uint_eq(processes.count, 3);
    ck_assert_uint_eq(processes.first, 41);
}

TEST_SUITE("cgroup", names_of_both_drivers, a_jobs_pod_is_known_by_its_cgroups_name,
           both_versions_give_the_same_figures, both_roots_give_the_same_working_set,
           nothing_wraps_and_the_unknown_is_left_out, pressure_is_in_nanoseconds,
           processes_are_found_where_crun_puts_them)
