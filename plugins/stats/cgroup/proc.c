/* What /proc knows: the node as a whole, and network interfaces. */
#include "kernel_file.h"
#include "pass.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <inttypes.h>
#include <time.h>

#define INTERFACE_COLUMNS 16

static void measure_meminfo(int proc_fd, struct figures *figures)
{
    struct kernel_file meminfo;
    if (!kernel_file_read(proc_fd, "meminfo", &meminfo))
        return;
    uint64_t total = 0;
    uint64_t unused = 0;
    if (kernel_file_value(&meminfo, "MemTotal:", &total) &&
        figures_have(figures, FIGURE_WORKING_SET))
        figures_set_rest(figures, FIGURE_MEMORY_AVAILABLE, total * KIB,
                         figures->value[FIGURE_WORKING_SET]);
    if (kernel_file_value(&meminfo, "SwapTotal:", &total) &&
        kernel_file_value(&meminfo, "SwapFree:", &unused)) {
        figures_set(figures, FIGURE_SWAP_AVAILABLE, unused * KIB);
        figures_set_rest(figures, FIGURE_SWAP_USAGE, total * KIB, unused * KIB);
    }
}

static void measure_tasks(int proc_fd, struct figures *figures)
{
    uint64_t pids = 0;
    uint64_t threads = 0;
    if (kernel_file_number(proc_fd, "sys/kernel/pid_max", &pids) &&
        kernel_file_number(proc_fd, "sys/kernel/threads-max", &threads))
        figures_set(figures, FIGURE_MAX_PID, MIN(pids, threads));

    struct kernel_file load;
    const char *slash = kernel_file_read(proc_fd, "loadavg", &load) ? strchr(load.text, '/') : NULL;
    const char *cursor = slash ? slash + 1 : "";
    uint64_t tasks = 0;
    if (scan_number(&cursor, &tasks))
        figures_set(figures, FIGURE_TASKS, tasks);
}

static void measure_boot_time(struct figures *figures)
{
    struct timespec up;
    if (clock_gettime(CLOCK_BOOTTIME, &up) == 0)
        figures_set_rest(figures, FIGURE_START_TIME, (uint64_t)clock_wall(),
                         (uint64_t)(up.tv_sec * ORLOP_SECOND + up.tv_nsec));
}

void add_node(struct pass *pass)
{
    struct figures figures = {0};
    measure_boot_time(&figures);
    measure_tasks(pass->proc_fd, &figures);
    pressure_read(pass->proc_fd, "pressure/cpu", FIGURE_CPU_PRESSURE, &figures);
    pressure_read(pass->proc_fd, "pressure/memory", FIGURE_MEMORY_PRESSURE, &figures);
    pressure_read(pass->proc_fd, "pressure/io", FIGURE_IO_PRESSURE, &figures);
    cgroup_measure_root(&pass->root, &figures);
    measure_meminfo(pass->proc_fd, &figures);
    pass_add(pass, ORLOP_SUBJECT_NODE, NULL, LABELS(SAMPLE_NODE), &figures);
    add_interfaces(pass, ORLOP_SUBJECT_NODE, NULL, 1);
}

/* The same that the kubelet ignores: the loopback, and the host's ends of containers' links. */
static bool interface_is_ignored(const char *name)
{
    return text_starts(name, "lo") || text_starts(name, "veth") || text_starts(name, "docker") ||
           text_starts(name, "nerdctl");
}

static bool parse_interface_columns(const char *cursor, struct figures *figures)
{
    uint64_t columns[INTERFACE_COLUMNS];
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        if (!scan_number(&cursor, &columns[i]))
            return false;
    }
    figures_set(figures, FIGURE_RX_BYTES, columns[0]);
    figures_set(figures, FIGURE_RX_ERRORS, columns[2]);
    figures_set(figures, FIGURE_TX_BYTES, columns[8]);
    figures_set(figures, FIGURE_TX_ERRORS, columns[10]);
    return true;
}

bool add_interfaces(struct pass *pass, uint32_t subject, const char *id, uint64_t pid)
{
    char path[48];
    snprintf(path, sizeof(path), "%" PRIu64 "/net/dev", pid);
    AUTO_FREE char *table = file_read(pass->proc_fd, path, 16 * MIB, NULL);
    if (!table)
        return false;
    for (char *rest = table, *line = NULL; (line = strsep(&rest, "\n"));) {
        /* The heading has no colon. */
        char *colon = strrchr(line, ':');
        if (!colon)
            continue;
        *colon = '\0';
        const char *name = line + strspn(line, " ");
        struct figures figures = {0};
        if (!interface_is_ignored(name) && parse_interface_columns(colon + 1, &figures))
            pass_add(pass, subject, id, LABELS(SAMPLE_INTERFACE, {"name", name}), &figures);
    }
    return true;
}
