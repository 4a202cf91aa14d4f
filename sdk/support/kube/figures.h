/* The figures of the kubelet's Summary, as the sources and the summary service hold them. */
#ifndef SUPPORT_KUBE_FIGURES_H
#define SUPPORT_KUBE_FIGURES_H

#include "support/base/util.h"

#include <orlop/stats.h>
#include <sys/statvfs.h>

/* A sample's "kind" label says what it describes. docs/statistics.md gives their other labels. */
#define SAMPLE_NODE "node"
#define SAMPLE_SYSTEM "system"
#define SAMPLE_POD "pod"
#define SAMPLE_SANDBOX "sandbox"
#define SAMPLE_CONTAINER "container"
#define SAMPLE_INTERFACE "interface"
#define SAMPLE_RUNTIME "runtime"
#define SAMPLE_IMAGE_FS "imageFs"
#define SAMPLE_CONTAINER_FS "containerFs"
#define SAMPLE_LOGS "logs"
#define SAMPLE_POD_FILES "podFiles"
#define SAMPLE_VOLUME "volume"

/* The node has a container runtime. */
#define HINT_RUNTIME "runtime"
/* If it has pods: their uids, and their sandboxes' ids, separated by commas. */
#define HINT_PODS "pods"
#define HINT_SANDBOXES "sandboxes"

/* Pressure takes eight figures in a row: these four for "some", then for "full". The total is in
 * nanoseconds, and the averages are in hundredths of a percent. */
enum {
    PRESSURE_TOTAL,
    PRESSURE_AVG10,
    PRESSURE_AVG60,
    PRESSURE_AVG300,
    PRESSURE_FULL,
    PRESSURE_FIGURES = 2 * PRESSURE_FULL
};

enum figure {
    FIGURE_START_TIME,
    /* Where a block's time is unknown, it is the sample's. */
    FIGURE_CPU_TIME,
    FIGURE_CPU_RATE,
    FIGURE_CPU_USAGE,
    FIGURE_CPU_PRESSURE,
    FIGURE_MEMORY_TIME = FIGURE_CPU_PRESSURE + PRESSURE_FIGURES,
    FIGURE_MEMORY_AVAILABLE,
    FIGURE_MEMORY_USAGE,
    FIGURE_WORKING_SET,
    FIGURE_RSS,
    FIGURE_PAGE_FAULTS,
    FIGURE_MAJOR_PAGE_FAULTS,
    FIGURE_MEMORY_PRESSURE,
    FIGURE_IO_PRESSURE = FIGURE_MEMORY_PRESSURE + PRESSURE_FIGURES,
    FIGURE_SWAP_AVAILABLE = FIGURE_IO_PRESSURE + PRESSURE_FIGURES,
    FIGURE_SWAP_USAGE,
    FIGURE_RX_BYTES,
    FIGURE_RX_ERRORS,
    FIGURE_TX_BYTES,
    FIGURE_TX_ERRORS,
    FIGURE_FS_TIME,
    FIGURE_FS_AVAILABLE,
    FIGURE_FS_CAPACITY,
    FIGURE_FS_USED,
    FIGURE_INODES_FREE,
    FIGURE_INODES,
    FIGURE_INODES_USED,
    FIGURE_PROCESSES,
    FIGURE_MAX_PID,
    FIGURE_TASKS,
    FIGURE_COUNT
};

/* A zeroed one knows nothing. */
struct figures {
    uint64_t known;
    uint64_t value[FIGURE_COUNT];
};

/* Its name in a sample, such as "memory.rssBytes". */
const char *figure_name(enum figure figure);

static inline bool figures_have(const struct figures *figures, enum figure figure)
{
    return figures && ((figures->known >> figure) & 1U);
}

static inline void figures_set(struct figures *figures, enum figure figure, uint64_t value)
{
    figures->known |= UINT64_C(1) << figure;
    figures->value[figure] = value;
}

static inline void figures_forget(struct figures *figures, enum figure figure)
{
    figures->known &= ~(UINT64_C(1) << figure);
}

/* Sets what is left of `limit`, and at least zero. */
void figures_set_rest(struct figures *figures, enum figure figure, uint64_t limit, uint64_t used);
/* Sets a filesystem's size and free space, in bytes and inodes. */
void figures_set_room(struct figures *figures, const struct statvfs *filesystem);
/* The same, and what is used of the whole filesystem. */
void figures_set_filesystem(struct figures *figures, const struct statvfs *filesystem);

/* Takes the figures that it knows by name from a sample's list, which may be NULL. */
void figures_read(struct figures *figures, const struct orlop_figure *list);
/* Adds a sample that was measured just now. */
orlop_status figures_add_sample(struct orlop_collector *collector, uint32_t subject, const char *id,
                                const struct orlop_pair *labels, const struct figures *figures);

#define LABELS(kind, ...) ((const struct orlop_pair[]){{"kind", (kind)}, ##__VA_ARGS__, {0}})

#endif
