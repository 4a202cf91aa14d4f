#include "convert.h"

#include <math.h>

/* More available memory than this is bogus: a runtime subtracted from "no limit", or wrapped. */
#define LARGEST_ROOM (UINT64_C(1) << 62)

static void convert_number(const Cri__Number *number, enum figure figure, struct figures *figures)
{
    if (number)
        figures_set(figures, figure, number->value);
}

void convert_time(int64_t time, enum figure figure, struct figures *figures)
{
    if (time > 0)
        figures_set(figures, figure, (uint64_t)time);
}

static void convert_pressure_line(const Cri__PressureLine *line, enum figure first,
                                  struct figures *figures)
{
    if (!line)
        return;
    figures_set(figures, first + PRESSURE_TOTAL, line->total);
    const double averages[] = {line->avg10, line->avg60, line->avg300};
    for (unsigned i = 0; i < ARRAY_SIZE(averages); i++) {
        if (averages[i] >= 0 && averages[i] <= 100)
            figures_set(figures, first + PRESSURE_AVG10 + i, (uint64_t)lround(averages[i] * 100));
    }
}

static void convert_pressure(const Cri__Pressure *pressure, enum figure first,
                             struct figures *figures)
{
    if (!pressure)
        return;
    convert_pressure_line(pressure->some, first, figures);
    convert_pressure_line(pressure->full, first + PRESSURE_FULL, figures);
}

/* The runtime's own rate is not taken. containerd's runs from the last call by any client, and
 * wraps when the counter falls. */
static void convert_cpu(const Cri__CpuUsage *cpu, struct figures *figures)
{
    if (!cpu)
        return;
    convert_time(cpu->time, FIGURE_CPU_TIME, figures);
    convert_number(cpu->usage_core_nano_seconds, FIGURE_CPU_USAGE, figures);
    convert_pressure(cpu->pressure, FIGURE_CPU_PRESSURE, figures);
}

static void convert_memory(const Cri__MemoryUsage *memory, struct figures *figures)
{
    if (!memory)
        return;
    convert_time(memory->time, FIGURE_MEMORY_TIME, figures);
    convert_number(memory->working_set_bytes, FIGURE_WORKING_SET, figures);
    convert_number(memory->usage_bytes, FIGURE_MEMORY_USAGE, figures);
    convert_number(memory->rss_bytes, FIGURE_RSS, figures);
    convert_number(memory->page_faults, FIGURE_PAGE_FAULTS, figures);
    convert_number(memory->major_page_faults, FIGURE_MAJOR_PAGE_FAULTS, figures);
    convert_pressure(memory->pressure, FIGURE_MEMORY_PRESSURE, figures);
    /* containerd sends 0 where there is no limit. */
    const Cri__Number *available = memory->available_bytes;
    if (available && available->value > 0 && available->value <= LARGEST_ROOM)
        convert_number(available, FIGURE_MEMORY_AVAILABLE, figures);
}

static void convert_swap(const Cri__SwapUsage *swap, struct figures *figures)
{
    if (!swap)
        return;
    convert_number(swap->usage_bytes, FIGURE_SWAP_USAGE, figures);
    if (swap->available_bytes && swap->available_bytes->value <= LARGEST_ROOM)
        convert_number(swap->available_bytes, FIGURE_SWAP_AVAILABLE, figures);
}

void convert_container(const Cri__ContainerStats *stats, struct figures *figures)
{
    if (!stats)
        return;
    convert_cpu(stats->cpu, figures);
    convert_memory(stats->memory, figures);
    convert_swap(stats->swap, figures);
    convert_pressure(stats->io ? stats->io->pressure : NULL, FIGURE_IO_PRESSURE, figures);
}

void convert_sandbox(const Cri__SandboxUsage *usage, struct figures *figures)
{
    if (!usage)
        return;
    convert_cpu(usage->cpu, figures);
    convert_memory(usage->memory, figures);
    convert_pressure(usage->io ? usage->io->pressure : NULL, FIGURE_IO_PRESSURE, figures);
    convert_number(usage->process ? usage->process->count : NULL, FIGURE_PROCESSES, figures);
}

void convert_interface(const Cri__InterfaceUsage *usage, struct figures *figures)
{
    if (!usage)
        return;
    convert_number(usage->rx_bytes, FIGURE_RX_BYTES, figures);
    convert_number(usage->rx_errors, FIGURE_RX_ERRORS, figures);
    convert_number(usage->tx_bytes, FIGURE_TX_BYTES, figures);
    convert_number(usage->tx_errors, FIGURE_TX_ERRORS, figures);
}

void convert_filesystem(const Cri__FilesystemUsage *usage, struct figures *figures)
{
    /* Until containerd has measured a layer, it sends zeros with no time. */
    if (!usage || usage->time <= 0)
        return;
    convert_time(usage->time, FIGURE_FS_TIME, figures);
    convert_number(usage->used_bytes, FIGURE_FS_USED, figures);
    convert_number(usage->inodes_used, FIGURE_INODES_USED, figures);
}
