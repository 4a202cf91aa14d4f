#include "partition.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <inttypes.h>
#include <libfdisk.h>
#include <linux/blkpg.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* sysfs counts in these, whatever the disk's own sectors. */
#define KERNEL_SECTOR 512
#define MBR_LAST_SECTOR (UINT64_C(0xffffffff) - 1)

/* Places are in the disk's sectors, and an end is the first sector beyond. */
struct table {
    int fd;
    struct device_path disk;
    struct fdisk_context *context;
    struct fdisk_table *entries;
    uint64_t sector_bytes;

    /* The volume's entry, and the extended partition that holds it or NULL. */
    struct fdisk_partition *own;
    struct fdisk_partition *container;
    uint64_t start;
    uint64_t farthest_end;
    const char *obstacle;
};
#define TABLE(variable) CLEANUP(table_close) struct table variable = {.fd = -1}

static void table_close(struct table *table)
{
    fdisk_unref_table(table->entries);
    fdisk_unref_context(table->context);
    if (table->fd >= 0)
        flock(table->fd, LOCK_UN);
    cleanup_close(&table->fd);
}

static uint64_t end_of(struct fdisk_partition *entry)
{
    return fdisk_partition_get_start(entry) + fdisk_partition_get_size(entry);
}

/* udev and partitioning tools keep off a disk while its node is locked. */
static orlop_status lock_disk(struct orlop_call *call, const struct table *table, int mode)
{
    while (flock(table->fd, mode | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || call->host->cancelled(call))
            return orlop_fail(call, ORLOP_TRANSIENT, "cannot lock %s: %m", table->disk.text);
        usleep(20000);
    }
    return ORLOP_OK;
}

/* On an enlarged disk, libfdisk moves the GPT's end in memory as it reads it, but not in its
 * read-only mode. So that mode is never used: to only read, the descriptor is opened read-only. */
static orlop_status read_table(struct orlop_call *call, dev_t disk, bool writable,
                               struct table *table)
{
    if (device_node(disk, &table->disk))
        table->fd = open(table->disk.text, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (table->fd < 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot open %s: %m", table->disk.text);
    orlop_status status = lock_disk(call, table, writable ? LOCK_EX : LOCK_SH);
    if (status != ORLOP_OK)
        return status;
    table->context = fdisk_new_context();
    if (!table->context || fdisk_disable_dialogs(table->context, 1) != 0 ||
        fdisk_assign_device_by_fd(table->context, table->fd, table->disk.text, 0) != 0)
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", table->disk.text);
    if ((!fdisk_is_label(table->context, GPT) && !fdisk_is_label(table->context, DOS)) ||
        fdisk_get_partitions(table->context, &table->entries) != 0)
        return orlop_fail(call, ORLOP_INFEASIBLE,
                          "%s has neither a GPT nor an MBR: grow its partition by hand",
                          table->disk.text);
    table->sector_bytes = fdisk_get_sector_size(table->context);
    return ORLOP_OK;
}

static void find_limit(struct table *table)
{
    uint64_t end = fdisk_get_last_lba(table->context) + 1;
    if (fdisk_is_label(table->context, DOS) &&
        fdisk_get_nsectors(table->context) > MBR_LAST_SECTOR + 1) {
        end = MBR_LAST_SECTOR + 1;
        table->obstacle = "an MBR reaches no further: convert the table to a GPT";
    }
    end -= end % MAX(MIB / table->sector_bytes, 1);

    for (size_t i = 0; i < fdisk_table_get_nents(table->entries); i++) {
        struct fdisk_partition *entry = fdisk_table_get_partition(table->entries, i);
        if (entry == table->own || !fdisk_partition_is_used(entry))
            continue;
        if (fdisk_partition_is_container(entry) && fdisk_partition_is_nested(table->own)) {
            table->container = entry;
        } else if (end_of(entry) > table->start) {
            end = 0;
            table->obstacle = "another partition follows it, and only the last one can grow";
        }
    }
    table->farthest_end = MAX(end, end_of(table->own));
}

static orlop_status table_open(struct orlop_call *call, const struct block_device *device,
                               bool writable, struct table *table)
{
    uint64_t number = 0;
    uint64_t start = 0;
    if (!sysfs_number(AT_FDCWD, device_attribute(device->number, "partition").text, &number) ||
        !sysfs_number(AT_FDCWD, device_attribute(device->number, "start").text, &start))
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot locate %s: %m", device->node.text);
    orlop_status status = read_table(call, device_disk(device->number), writable, table);
    if (status != ORLOP_OK)
        return status;
    table->own = fdisk_table_get_partition_by_partno(table->entries, number - 1);
    table->start = start * KERNEL_SECTOR / table->sector_bytes;
    if (!table->own || fdisk_partition_is_container(table->own) ||
        fdisk_partition_get_start(table->own) != table->start)
        return orlop_fail(call, ORLOP_FINAL,
                          "the table on %s and the kernel disagree about %s: check the table, then "
                          "run \"partx -u\" or reboot",
                          table->disk.text, device->node.text);
    find_limit(table);
    return ORLOP_OK;
}

orlop_status partition_measure(struct orlop_call *call, const struct block_device *device,
                               struct partition_room *room)
{
    TABLE(table);
    orlop_status status = table_open(call, device, false, &table);
    if (status == ORLOP_OK)
        *room = (struct partition_room){(table.farthest_end - table.start) * table.sector_bytes,
                                        table.obstacle};
    return status;
}

/* As sfdisk reads it. Allocated, or NULL. */
static char *dump_table(const struct table *table)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    struct fdisk_script *script = fdisk_new_script(table->context);
    bool dumped = stream && script && fdisk_script_read_context(script, NULL) == 0 &&
                  fdisk_script_write_file(script, stream) == 0;
    fdisk_unref_script(script);
    if ((stream && fclose(stream) != 0) || !dumped)
        free(TAKE(text));
    return text;
}

/* The backup's name includes the partition's size, so that a repeated attempt never overwrites an
 * older table. */
static orlop_status save_table(struct orlop_call *call, const struct table *table)
{
    const char *folder = call->context->state_dir;
    AUTO_FREE char *id = NULL;
    fdisk_get_disklabel_id(table->context, &id);
    AUTO_FREE char *name = text_format("%s-part%zu-%" PRIu64 ".sfdisk", text_or(id, "table"),
                                       fdisk_partition_get_partno(table->own) + 1,
                                       fdisk_partition_get_size(table->own));
    AUTO_FREE char *text = dump_table(table);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!name || !text || fd < 0 || !file_replace(fd, name, text))
        return orlop_fail(call, ORLOP_FINAL, "cannot save the table of %s in %s: %m",
                          table->disk.text, folder);
    orlop_log(call->context, ORLOP_LOG_INFO, "saved the partition table of %s as %s/%s",
              table->disk.text, folder, name);
    return ORLOP_OK;
}

/* Moves a partition's end in memory only. The result is checked, since libfdisk may align or clip
 * what it is given. */
static bool move_end(const struct table *table, struct fdisk_partition *entry, uint64_t end)
{
    size_t number = fdisk_partition_get_partno(entry);
    uint64_t start = fdisk_partition_get_start(entry);
    end = MAX(end, end_of(entry));
    struct fdisk_partition *change = fdisk_new_partition();
    bool moved = change && fdisk_partition_set_size(change, end - start) == 0 &&
                 fdisk_partition_size_explicit(change, 1) == 0 &&
                 fdisk_set_partition(table->context, number, change) == 0 &&
                 fdisk_get_partition(table->context, number, &change) == 0 &&
                 fdisk_partition_get_start(change) == start && end_of(change) == end;
    fdisk_unref_partition(change);
    return moved;
}

/* Resizes the one partition in the kernel, which refuses to reread the whole table of a disk in
 * use. */
static bool tell_kernel(const struct table *table, uint64_t end)
{
    struct blkpg_partition partition = {.start = (long long)(table->start * table->sector_bytes),
                                        .length =
                                            (long long)((end - table->start) * table->sector_bytes),
                                        .pno = (int)fdisk_partition_get_partno(table->own) + 1};
    struct blkpg_ioctl_arg request = {
        .op = BLKPG_RESIZE_PARTITION, .datalen = sizeof(partition), .data = &partition};
    return ioctl(table->fd, BLKPG, &request) == 0;
}

orlop_status partition_grow(struct orlop_call *call, const struct block_device *device,
                            uint64_t bytes)
{
    TABLE(table);
    orlop_status status = table_open(call, device, true, &table);
    if (status == ORLOP_OK)
        status = save_table(call, &table);
    if (status != ORLOP_OK)
        return status;
    uint64_t end = table.start + howmany(roundup(bytes, MIB), table.sector_bytes);
    end = MAX(MIN(end, table.farthest_end), end_of(table.own));
    if ((table.container && !move_end(&table, table.container, end)) ||
        !move_end(&table, table.own, end))
        return orlop_fail(call, ORLOP_FINAL,
                          "the table of %s does not let %s grow: check it with "
                          "\"sfdisk --verify\"",
                          table.disk.text, device->node.text);
    /* Written even if the table has the new size already: an attempt that died may have left one of
     * its copies torn. */
    if (fdisk_write_disklabel(table.context) != 0 || fsync(table.fd) < 0)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot write the table of %s: %m",
                          table.disk.text);
    if (!tell_kernel(&table, end))
        return orlop_fail(call, ORLOP_UNCERTAIN, "the kernel did not take the new size of %s: %m",
                          device->node.text);
    return ORLOP_OK;
}
