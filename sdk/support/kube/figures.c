#include "support/kube/figures.h"

#include "support/time/clock.h"

_Static_assert(FIGURE_COUNT <= 64, "each figure needs a bit in `known`");

#define PRESSURE_NAMES(prefix) prefix ".total", prefix ".avg10", prefix ".avg60", prefix ".avg300"

static const char *const names[FIGURE_COUNT] = {
    [FIGURE_START_TIME] = "startTime",
    [FIGURE_CPU_TIME] = "cpu.time",
    [FIGURE_CPU_RATE] = "cpu.usageNanoCores",
    [FIGURE_CPU_USAGE] = "cpu.usageCoreNanoSeconds",
    [FIGURE_CPU_PRESSURE] = PRESSURE_NAMES("cpu.psi.some"),
    PRESSURE_NAMES("cpu.psi.full"),
    [FIGURE_MEMORY_TIME] = "memory.time",
    [FIGURE_MEMORY_AVAILABLE] = "memory.availableBytes",
    [FIGURE_MEMORY_USAGE] = "memory.usageBytes",
    [FIGURE_WORKING_SET] = "memory.workingSetBytes",
    [FIGURE_RSS] = "memory.rssBytes",
    [FIGURE_PAGE_FAULTS] = "memory.pageFaults",
    [FIGURE_MAJOR_PAGE_FAULTS] = "memory.majorPageFaults",
    [FIGURE_MEMORY_PRESSURE] = PRESSURE_NAMES("memory.psi.some"),
    PRESSURE_NAMES("memory.psi.full"),
    [FIGURE_IO_PRESSURE] = PRESSURE_NAMES("io.psi.some"),
    PRESSURE_NAMES("io.psi.full"),
    [FIGURE_SWAP_AVAILABLE] = "swap.swapAvailableBytes",
    [FIGURE_SWAP_USAGE] = "swap.swapUsageBytes",
    [FIGURE_RX_BYTES] = "network.rxBytes",
    [FIGURE_RX_ERRORS] = "network.rxErrors",
    [FIGURE_TX_BYTES] = "network.txBytes",
    [FIGURE_TX_ERRORS] = "network.txErrors",
    [FIGURE_FS_TIME] = "fs.time",
    [FIGURE_FS_AVAILABLE] = "fs.availableBytes",
    [FIGURE_FS_CAPACITY] = "fs.capacityBytes",
    [FIGURE_FS_USED] = "fs.usedBytes",
    [FIGURE_INODES_FREE] = "fs.inodesFree",
    [FIGURE_INODES] = "fs.inodes",
    [FIGURE_INODES_USED] = "fs.inodesUsed",
    [FIGURE_PROCESSES] = "process_stats.process_count",
    [FIGURE_MAX_PID] = "rlimit.maxpid",
    [FIGURE_TASKS] = "rlimit.curproc",
};

const char *figure_name(enum figure figure)
{
    return names[figure];
}

void figures_set_rest(struct figures *figures, enum figure figure, uint64_t limit, uint64_t used)
{
    figures_set(figures, figure, limit > used ? limit - used : 0);
}

void figures_set_room(struct figures *figures, const struct statvfs *filesystem)
{
    figures_set(figures, FIGURE_FS_CAPACITY, filesystem->f_blocks * filesystem->f_frsize);
    figures_set(figures, FIGURE_FS_AVAILABLE, filesystem->f_bavail * filesystem->f_frsize);
    /* btrfs, for one, has no fixed number of inodes. */
    if (filesystem->f_files > 0) {
        figures_set(figures, FIGURE_INODES, filesystem->f_files);
        figures_set(figures, FIGURE_INODES_FREE, filesystem->f_ffree);
    }
}

void figures_set_filesystem(struct figures *figures, const struct statvfs *filesystem)
{
    figures_set_room(figures, filesystem);
    figures_set_rest(figures, FIGURE_FS_USED, filesystem->f_blocks * filesystem->f_frsize,
                     filesystem->f_bfree * filesystem->f_frsize);
    if (filesystem->f_files > 0)
        figures_set_rest(figures, FIGURE_INODES_USED, filesystem->f_files, filesystem->f_ffree);
}

void figures_read(struct figures *figures, const struct orlop_figure *list)
{
    /* Lists mostly come in the table's order, so each search goes on where the last one ended. */
    unsigned next = 0;
    for (; list && list->name; list++) {
        for (unsigned tried = 0; tried < FIGURE_COUNT; tried++) {
            enum figure figure = next++ % FIGURE_COUNT;
            if (strcmp(names[figure], list->name) == 0) {
                figures_set(figures, figure, list->value);
                break;
            }
        }
    }
}

orlop_status figures_add_sample(struct orlop_collector *collector, uint32_t subject, const char *id,
                                const struct orlop_pair *labels, const struct figures *figures)
{
    struct orlop_figure list[FIGURE_COUNT + 1];
    size_t count = 0;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figures_have(figures, figure))
            list[count++] = (struct orlop_figure){names[figure], figures->value[figure]};
    }
    list[count] = (struct orlop_figure){0};
    const struct orlop_sample sample = {.size = sizeof(sample),
                                        .subject = subject,
                                        .id = id,
                                        .time = clock_wall(),
                                        .labels = labels,
                                        .figures = list};
    return collector->add(collector, &sample);
}
