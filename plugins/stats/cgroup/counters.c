#include "counters.h"

#include "kernel_file.h"
#include "support/base/text.h"

#include <sys/stat.h>

/* Version 1 writes "no limit" as a number just below 2^63. */
#define LARGEST_LIMIT (UINT64_C(1) << 62)
#define MICROSECOND 1000U
/* A container may nest cgroups of its own without end. */
#define MOST_DEPTH 8

static int open_folder(int dir_fd, const char *path)
{
    return openat(dir_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct cgroup cgroup_open_root(const char *mount)
{
    struct cgroup root = {.fd = -1, .cpuacct_fd = -1};
    AUTO_CLOSE int fd = open_folder(AT_FDCWD, mount);
    if (fd < 0)
        return root;
    root.unified = faccessat(fd, "cgroup.controllers", F_OK, 0) == 0;
    if (root.unified) {
        root.fd = TAKE_FD(fd);
    } else {
        root.cpuacct_fd = open_folder(fd, "cpuacct");
        root.fd = open_folder(fd, "memory");
    }
    return root;
}

struct cgroup cgroup_open(const struct cgroup *parent, const char *path)
{
    path = text_or(path + strspn(path, "/"), ".");
    struct cgroup cgroup = {parent->unified, open_folder(parent->fd, path), -1};
    if (cgroup.fd >= 0 && parent->cpuacct_fd >= 0)
        cgroup.cpuacct_fd = open_folder(parent->cpuacct_fd, path);
    return cgroup;
}

void cgroup_close(struct cgroup *cgroup)
{
    cleanup_close(&cgroup->fd);
    cleanup_close(&cgroup->cpuacct_fd);
}

DIR *cgroup_list(const struct cgroup *cgroup)
{
    return folder_open(cgroup->fd, ".");
}

const char *cgroup_next(DIR *list)
{
    for (struct dirent *entry = NULL; list && (entry = folder_next(list));) {
        if (entry->d_type == DT_DIR)
            return entry->d_name;
    }
    return NULL;
}

static bool scan_after(const char **cursor, const char *prefix, uint64_t *number)
{
    if (!text_starts(*cursor, prefix))
        return false;
    *cursor += strlen(prefix);
    return scan_number(cursor, number);
}

/* The rest of a line such as "some avg10=0.12 avg60=0.05 avg300=0.01 total=4711". */
static void parse_pressure_line(const char *cursor, enum figure first, struct figures *figures)
{
    static const char *const averages[] = {" avg10=", " avg60=", " avg300="};
    for (unsigned i = 0; i < ARRAY_SIZE(averages); i++) {
        uint64_t whole = 0;
        uint64_t hundredths = 0;
        if (!scan_after(&cursor, averages[i], &whole) || !scan_after(&cursor, ".", &hundredths))
            return;
        figures_set(figures, first + PRESSURE_AVG10 + i, whole * 100 + hundredths);
    }
    uint64_t total = 0;
    if (scan_after(&cursor, " total=", &total))
        figures_set(figures, first + PRESSURE_TOTAL, total * MICROSECOND);
}

void pressure_read(int dir_fd, const char *path, enum figure first, struct figures *figures)
{
    struct kernel_file file;
    if (!kernel_file_read(dir_fd, path, &file))
        return;
    const char *some = strstr(file.text, "some");
    const char *full = strstr(file.text, "full");
    if (some)
        parse_pressure_line(some + strlen("some"), first, figures);
    if (full)
        parse_pressure_line(full + strlen("full"), first + PRESSURE_FULL, figures);
}

static void measure_cpu(const struct cgroup *cgroup, struct figures *figures)
{
    struct kernel_file stat;
    uint64_t usage = 0;
    if (!cgroup->unified) {
        if (kernel_file_number(cgroup->cpuacct_fd, "cpuacct.usage", &usage))
            figures_set(figures, FIGURE_CPU_USAGE, usage);
    } else if (kernel_file_read(cgroup->fd, "cpu.stat", &stat) &&
               kernel_file_value(&stat, "usage_usec", &usage)) {
        figures_set(figures, FIGURE_CPU_USAGE, usage * MICROSECOND);
    }
}

static void take_value(const struct kernel_file *stat, const char *key, enum figure figure,
                       struct figures *figures)
{
    uint64_t value = 0;
    if (kernel_file_value(stat, key, &value))
        figures_set(figures, figure, value);
}

static bool read_memory_usage(const struct cgroup *cgroup, const struct kernel_file *stat,
                              bool is_root, uint64_t *usage)
{
    if (!cgroup->unified)
        return kernel_file_number(cgroup->fd, "memory.usage_in_bytes", usage);
    if (!is_root)
        return kernel_file_number(cgroup->fd, "memory.current", usage);
    /* Sum as version 1 does for its root. Total minus free would count the kernel's memory too. */
    uint64_t file = 0;
    return kernel_file_value(stat, "anon", usage) && kernel_file_value(stat, "file", &file) &&
           !__builtin_add_overflow(*usage, file, usage);
}

static void measure_memory(const struct cgroup *cgroup, bool is_root, struct figures *figures)
{
    struct kernel_file stat;
    if (!kernel_file_read(cgroup->fd, "memory.stat", &stat))
        return;
    bool unified = cgroup->unified;
    take_value(&stat, unified ? "anon" : "total_rss", FIGURE_RSS, figures);
    take_value(&stat, unified ? "pgfault" : "total_pgfault", FIGURE_PAGE_FAULTS, figures);
    take_value(&stat, unified ? "pgmajfault" : "total_pgmajfault", FIGURE_MAJOR_PAGE_FAULTS,
               figures);
    if (!unified)
        take_value(&stat, "total_swap", FIGURE_SWAP_USAGE, figures);

    uint64_t usage = 0;
    uint64_t inactive = 0;
    if (!read_memory_usage(cgroup, &stat, is_root, &usage))
        return;
    figures_set(figures, FIGURE_MEMORY_USAGE, usage);
    if (kernel_file_value(&stat, unified ? "inactive_file" : "total_inactive_file", &inactive))
        figures_set_rest(figures, FIGURE_WORKING_SET, usage, inactive);
}

static bool read_limit(const struct cgroup *cgroup, const char *name, uint64_t *limit)
{
    return kernel_file_number(cgroup->fd, name, limit) && *limit <= LARGEST_LIMIT;
}

static void measure_room(const struct cgroup *cgroup, struct figures *figures)
{
    uint64_t memory = 0;
    bool limited =
        read_limit(cgroup, cgroup->unified ? "memory.max" : "memory.limit_in_bytes", &memory);
    if (limited && figures_have(figures, FIGURE_WORKING_SET))
        figures_set_rest(figures, FIGURE_MEMORY_AVAILABLE, memory,
                         figures->value[FIGURE_WORKING_SET]);

    if (!figures_have(figures, FIGURE_SWAP_USAGE))
        return;
    uint64_t used = figures->value[FIGURE_SWAP_USAGE];
    uint64_t swap = 0;
    if (cgroup->unified) {
        if (read_limit(cgroup, "memory.swap.max", &swap))
            figures_set_rest(figures, FIGURE_SWAP_AVAILABLE, swap, used);
    } else if (limited && read_limit(cgroup, "memory.memsw.limit_in_bytes", &swap)) {
        /* This limit is on memory and swap together. */
        figures_set_rest(figures, FIGURE_SWAP_AVAILABLE, swap, memory + used);
    }
}

void cgroup_measure(const struct cgroup *cgroup, struct figures *figures)
{
    measure_memory(cgroup, false, figures);
    if (cgroup->unified) {
        uint64_t swap = 0;
        if (kernel_file_number(cgroup->fd, "memory.swap.current", &swap))
            figures_set(figures, FIGURE_SWAP_USAGE, swap);
        pressure_read(cgroup->fd, "cpu.pressure", FIGURE_CPU_PRESSURE, figures);
        pressure_read(cgroup->fd, "memory.pressure", FIGURE_MEMORY_PRESSURE, figures);
        pressure_read(cgroup->fd, "io.pressure", FIGURE_IO_PRESSURE, figures);
    }
    measure_room(cgroup, figures);
    /* Last, and so nearest to the sample's time, on which its rate rests. */
    measure_cpu(cgroup, figures);
}

void cgroup_measure_root(const struct cgroup *root, struct figures *figures)
{
    measure_memory(root, true, figures);
    measure_cpu(root, figures);
}

/* The kernel keeps no creation time. A file's time is that of its first use, and a folder's can
 * move when a child is made, so the earlier of the two is the better estimate. */
void cgroup_start_time(const struct cgroup *cgroup, struct figures *figures)
{
    struct stat folder;
    struct stat file;
    if (fstat(cgroup->fd, &folder) == 0 && fstatat(cgroup->fd, "cgroup.procs", &file, 0) == 0)
        figures_set(figures, FIGURE_START_TIME,
                    (uint64_t)(MIN(folder.st_mtime, file.st_mtime) * ORLOP_SECOND));
}

static void add_processes(const struct cgroup *cgroup, unsigned depth, struct processes *processes)
{
    AUTO_FREE char *list = file_read(cgroup->fd, "cgroup.procs", 64 * MIB, NULL);
    uint64_t pid = 0;
    for (const char *cursor = list; cursor && scan_number(&cursor, &pid);) {
        processes->count++;
        if (processes->first == 0)
            processes->first = pid;
        cursor += strspn(cursor, "\n");
    }
    AUTO_CLOSEDIR DIR *children = depth < MOST_DEPTH ? cgroup_list(cgroup) : NULL;
    for (const char *name = NULL; (name = cgroup_next(children));) {
        AUTO_CGROUP struct cgroup child = cgroup_open(cgroup, name);
        add_processes(&child, depth + 1, processes);
    }
}

struct processes cgroup_processes(const struct cgroup *cgroup)
{
    struct processes processes = {0};
    add_processes(cgroup, 0, &processes);
    return processes;
}
