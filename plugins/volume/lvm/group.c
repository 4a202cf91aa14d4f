#include "group.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <inttypes.h>
#include <sys/stat.h>

static const char logical_fields[] = "lv_name,lv_size,lv_tags,lv_layout,pool_lv,origin,lv_dm_path,"
                                     "lv_active_locally,lv_device_open,lv_suspended,data_percent";

pthread_mutex_t *group_lock(struct group *group)
{
    pthread_mutex_lock(&group->allocation);
    return &group->allocation;
}

void group_unlock(pthread_mutex_t *const *lock)
{
    pthread_mutex_unlock(*lock);
}

/* A cached volume has a pool_lv too, so the layout is checked. The field segtype would do, but
 * makes lvs print a row for each segment. */
static const char *thin_pool_of(json_t *row)
{
    return text_equal(row_text(row, "lv_layout"), "thin,sparse") ? row_text(row, "pool_lv") : NULL;
}

orlop_status logical_from_row(const struct group *group, struct orlop_call *call, json_t *row,
                              struct logical *logical)
{
    const char *pool = thin_pool_of(row);
    *logical = (struct logical){
        .name = orlop_format(call, "%s", row_text(row, "lv_name")),
        .full_name = orlop_format(call, "%s/%s", group->name, row_text(row, "lv_name")),
        .device = orlop_format(call, "%s", row_text(row, "lv_dm_path")),
        .tags = orlop_format(call, "%s", row_text(row, "lv_tags")),
        .origin = orlop_format(call, "%s", row_text(row, "origin")),
        .bytes = row_number(row, "lv_size"),
        .plain = pool || text_equal(row_text(row, "lv_layout"), "linear"),
        .thin_pool = pool ? orlop_format(call, "%s", pool) : NULL,
        .active = row_number(row, "lv_active_locally"),
        .open = row_number(row, "lv_device_open"),
        .suspended = row_number(row, "lv_suspended"),
    };
    if ((pool && !logical->thin_pool) || !logical->origin)
        return ORLOP_FINAL;
    return logical->name && logical->full_name && logical->device && logical->tags ? ORLOP_OK
                                                                                   : ORLOP_FINAL;
}

orlop_status group_hold(const struct group *group, struct orlop_call *call)
{
    const char *key = orlop_format(call, "lvm %s %s", group->name, group->tag);
    if (!key)
        return ORLOP_TRANSIENT;
    char note[32];
    snprintf(note, sizeof(note), "orlop-%016" PRIx64, text_hash(key));
    /* The hold works without the folder too; then only the holder's name is unknown. */
    AUTO_CLOSE int fd =
        folder_make(LVM_LOCKS, 0700) ? open(LVM_LOCKS, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return pool_hold_take(group->hold, call, key, fd, note, group->name);
}

/* Uses -S rather than a name, since lvs fails in the same way for a missing volume and for a
 * missing group. */
orlop_status group_select(const struct group *group, struct orlop_call *call, const char *selection,
                          json_t **rows)
{
    orlop_status status = selection ? group_hold(group, call) : ORLOP_TRANSIENT;
    if (status != ORLOP_OK)
        return status;
    return lvm_report(call, WORDS("lvs", "-o", logical_fields, "-S", selection, group->name), rows);
}

orlop_status group_list(const struct group *group, struct orlop_call *call, json_t **rows)
{
    return group_select(group, call, orlop_format(call, "lv_tags={\"%s\"}", group->tag), rows);
}

orlop_status group_pick(const struct group *group, struct orlop_call *call, json_t *rows,
                        const char *name, struct logical *logical)
{
    json_t *row = row_named(rows, name);
    if (!row)
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s/%s does not exist", group->name, name);
    orlop_status status = logical_from_row(group, call, row, logical);
    if (status != ORLOP_OK)
        return status;
    if (!tags_have(logical->tags, group->tag))
        return orlop_fail(call, ORLOP_EXISTS,
                          "%s lacks the tag %s, and is left alone: to hand it over, run \"lvchange "
                          "--addtag %s %s\"",
                          logical->full_name, group->tag, group->tag, logical->full_name);
    uint64_t format = 0;
    if (tags_number(logical->tags, TAG_FORMAT, &format) &&
        !tags_have(logical->tags, TAG_FORMAT FORMAT_VERSION))
        return orlop_fail(call, ORLOP_FINAL, "%s was made by a newer orlop: upgrade this one",
                          logical->full_name);
    return ORLOP_OK;
}

orlop_status group_find(const struct group *group, struct orlop_call *call, const char *name,
                        struct logical *logical)
{
    json_auto_t *rows = NULL;
    orlop_status status =
        group_select(group, call, orlop_format(call, "lv_name=\"%s\"", name), &rows);
    return status == ORLOP_OK ? group_pick(group, call, rows, name, logical) : status;
}

orlop_status group_require_no_dependents(const struct group *group, struct orlop_call *call,
                                         const struct logical *logical)
{
    json_auto_t *rows = NULL;
    orlop_status status = group_select(
        group, call,
        orlop_format(call, "origin=\"%s\" || pool_lv=\"%s\"", logical->name, logical->name), &rows);
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        /* A thin snapshot outlives an origin that is in its own pool. */
        if (!logical->thin_pool || !text_equal(thin_pool_of(row), logical->thin_pool))
            buffer_join(&names, ", ", row_text(row, "lv_name"));
    }
    if (status != ORLOP_OK || (names.length == 0 && !names.failed))
        return status;
    return orlop_fail(call, ORLOP_IN_USE,
                      "removing %s would also remove %s: copy what you need of that, and run "
                      "lvremove on it",
                      logical->full_name, buffer_text(&names));
}

orlop_status group_require_metadata_room(const struct group *group, struct orlop_call *call)
{
    json_auto_t *rows = NULL;
    orlop_status status =
        lvm_report(call, WORDS("vgs", "-o", "vg_mda_size,vg_mda_free", group->name), &rows);
    json_t *row = json_array_get(rows, 0);
    /* The area holds two versions of the metadata, so this is a quarter of what one may take. */
    uint64_t kept = MAX(row_number(row, "vg_mda_size") / 8, 16 * KIB);
    if (status != ORLOP_OK || row_number(row, "vg_mda_free") >= kept)
        return status;
    return orlop_fail(call, ORLOP_NO_SPACE,
                      "the metadata area of the volume group %s has only %s free, which is kept "
                      "for its volumes: delete snapshots, or see --metadatasize in pvcreate(8)",
                      group->name, quantity_approximate(row_number(row, "vg_mda_free")).text);
}

struct extents {
    uint64_t unit;
    uint64_t total_bytes;
    uint64_t free_bytes;
};

static orlop_status read_extents(const struct group *group, struct orlop_call *call,
                                 struct extents *extents)
{
    json_auto_t *rows = NULL;
    orlop_status status = lvm_report(
        call, WORDS("vgs", "-o", "vg_extent_size,vg_size,vg_free,vg_missing_pv_count", group->name),
        &rows);
    json_t *row = json_array_get(rows, 0);
    *extents = (struct extents){row_number(row, "vg_extent_size"), row_number(row, "vg_size"),
                                row_number(row, "vg_free")};
    if (status == ORLOP_OK && (extents->unit == 0 || row_number(row, "vg_missing_pv_count") > 0))
        return orlop_fail(call, ORLOP_TRANSIENT,
                          "a disk of the volume group %s is missing: \"pvs\" shows which",
                          group->name);
    return status;
}

static uint64_t disk_gain(json_t *row, uint64_t unit)
{
    const char *path = row_text(row, "pv_name");
    struct physical_volume volume = {.start = row_number(row, "pe_start"),
                                     .bytes = row_number(row, "pv_size"),
                                     .trailer_bytes = row_number(row, "pv_mda_count") > 1
                                                          ? row_number(row, "pe_start") + MIB
                                                          : 0};
    struct stat node;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &node) < 0)
        return 0;
    device_rescan(node.st_rdev);
    return device_bytes(fd, &volume.device_bytes) ? physical_volume_gain(&volume, unit) : 0;
}

static uint64_t usable_bytes(const struct group *group, uint64_t free_bytes)
{
    return free_bytes - MIN(free_bytes, group->reserve);
}

static void resize_disk(struct orlop_call *call, const char *path)
{
    orlop_log(call->context, ORLOP_LOG_INFO, "%s has room beyond its extents: running pvresize",
              path);
    if (lvm_do(call, WORDS("pvresize", path)) != ORLOP_OK)
        orlop_log(call->context, ORLOP_LOG_WARNING, "%s", call->host->error(call));
}

/* Adds to `extents` what pvresize would gain. pvresize is run only if that makes room for `wanted`,
 * since somebody may have shrunk a physical volume on purpose. */
static orlop_status add_disk_gains(const struct group *group, struct orlop_call *call,
                                   uint64_t wanted, struct extents *extents)
{
    json_auto_t *rows = NULL;
    const char *selection = orlop_format(call, "vg_name=\"%s\"", group->name);
    if (!selection)
        return ORLOP_FINAL;
    orlop_status status = lvm_report(
        call, WORDS("pvs", "-o", "pv_name,pv_size,pe_start,pv_mda_count", "-S", selection), &rows);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        uint64_t gain = disk_gain(json_array_get(rows, i), extents->unit);
        extents->total_bytes += gain;
        extents->free_bytes += gain;
    }
    if (status != ORLOP_OK || usable_bytes(group, extents->free_bytes) < wanted)
        return status;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (disk_gain(row, extents->unit) > 0)
            resize_disk(call, row_text(row, "pv_name"));
    }
    return read_extents(group, call, extents);
}

static orlop_status check_thin_pool(const struct group *group, struct orlop_call *call,
                                    const char *thin_pool, json_t *row)
{
    if (!text_equal(row_text(row, "segtype"), "thin-pool"))
        return orlop_fail(call, ORLOP_FINAL,
                          "%s/%s is no thin pool: make it with \"lvcreate --thinpool\"",
                          group->name, thin_pool);
    if (!row_number(row, "zero"))
        return orlop_fail(call, ORLOP_FINAL,
                          "the thin pool does not zero its blocks, so a volume could show a former "
                          "one's data: run \"lvchange --zero y %s/%s\"",
                          group->name, thin_pool);
    if (!text_empty(row_text(row, "lv_health_status")))
        return orlop_fail(call, ORLOP_NO_SPACE, "the thin pool %s/%s reports %s: see lvmthin(7)",
                          group->name, thin_pool, row_text(row, "lv_health_status"));
    return ORLOP_OK;
}

/* Leaves `known` false if the pool is not active, since only the kernel knows how full it is. */
static orlop_status read_thin_pool(const struct group *group, struct orlop_call *call,
                                   const char *thin_pool, struct thin_pool *pool, bool *known)
{
    static const char fields[] = "lv_name,lv_size,segtype,zero,chunk_size,lv_metadata_size,"
                                 "data_percent,metadata_percent,lv_health_status";
    const char *selection =
        orlop_format(call, "lv_name=\"%s\" || pool_lv=\"%s\"", thin_pool, thin_pool);
    json_auto_t *rows = NULL;
    orlop_status status =
        selection
            ? lvm_report(call, WORDS("lvs", "-o", fields, "-S", selection, group->name), &rows)
            : ORLOP_FINAL;
    json_t *own = NULL;
    uint64_t promised = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (text_equal(row_text(row, "lv_name"), thin_pool))
            own = row;
        else
            promised += row_number(row, "lv_size");
    }
    *pool = (struct thin_pool){.bytes = row_number(own, "lv_size"),
                               .chunk_bytes = row_number(own, "chunk_size"),
                               .metadata_bytes = row_number(own, "lv_metadata_size"),
                               .data_percent = row_number(own, "data_percent"),
                               .metadata_percent = row_number(own, "metadata_percent"),
                               .promised_bytes = promised};
    *known = !text_empty(row_text(own, "data_percent"));
    return status == ORLOP_OK ? check_thin_pool(group, call, thin_pool, own) : status;
}

static orlop_status thin_room(const struct group *group, struct orlop_call *call,
                              const char *thin_pool, struct room *room)
{
    struct thin_pool pool;
    bool known = false;
    orlop_status status = read_thin_pool(group, call, thin_pool, &pool, &known);
    if (status == ORLOP_OK && !known) {
        const char *name = orlop_format(call, "%s/%s", group->name, thin_pool);
        if (!name || lvm_do(call, WORDS("lvchange", "--activate", "y", name)) != ORLOP_OK)
            return ORLOP_TRANSIENT;
        status = read_thin_pool(group, call, thin_pool, &pool, &known);
    }
    *room = thin_pool_room(&pool, group->overcommit, group->full_percent);
    return status;
}

static orlop_status room_within(const struct group *group, struct orlop_call *call,
                                const char *thin_pool, uint64_t wanted, struct extents *extents,
                                struct room *room)
{
    orlop_status status = ORLOP_OK;
    if (thin_pool) {
        status = thin_room(group, call, thin_pool, room);
    } else {
        if (group->resizes_disks && usable_bytes(group, extents->free_bytes) < wanted)
            status = add_disk_gains(group, call, wanted, extents);
        *room = (struct room){extents->total_bytes, usable_bytes(group, extents->free_bytes),
                              "ask for less, enlarge a disk, or add one with vgextend"};
    }
    if (status == ORLOP_OK)
        room->available_bytes -= room->available_bytes % extents->unit;
    return status;
}

orlop_status group_room(const struct group *group, struct orlop_call *call, const char *thin_pool,
                        struct room *room)
{
    struct extents extents;
    orlop_status status = read_extents(group, call, &extents);
    return status == ORLOP_OK ? room_within(group, call, thin_pool, UINT64_MAX, &extents, room)
                              : status;
}

orlop_status group_admit(const struct group *group, struct orlop_call *call, const char *thin_pool,
                         uint64_t present, uint64_t *bytes)
{
    struct extents extents;
    struct room room = {0};
    orlop_status status = read_extents(group, call, &extents);
    if (status == ORLOP_OK)
        status = volume_round_size(call, *bytes, extents.unit, bytes);
    if (status != ORLOP_OK || *bytes <= present)
        return status;
    status = room_within(group, call, thin_pool, *bytes - present, &extents, &room);
    if (status != ORLOP_OK || *bytes - present <= room.available_bytes)
        return status;
    return orlop_fail(call, ORLOP_NO_SPACE, "the %s %s has %s free, too little to add %s: %s",
                      thin_pool ? "thin pool" : "volume group", text_or(thin_pool, group->name),
                      quantity_approximate(room.available_bytes).text,
                      quantity_approximate(*bytes - present).text, room.advice);
}

static bool uses_thin_pool(const struct group *group, json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (text_equal(thin_pool_of(row), name) && tags_have(row_text(row, "lv_tags"), group->tag))
            return true;
    }
    return text_equal(group->thin_pool, name);
}

/* What lies beyond `full_percent` is its reserve. */
static orlop_status add_thin_space(const struct group *group, struct orlop_call *call, json_t *row,
                                   struct orlop_space_list *list)
{
    const char *name = row_text(row, "lv_name");
    uint64_t bytes = row_number(row, "lv_size");
    uint64_t usable = bytes * group->full_percent / 100;
    uint64_t used = 0;
    bool active = percent_of(row_text(row, "data_percent"), bytes, &used);
    if (row_number(row, "metadata_percent") >= group->full_percent)
        used = bytes;
    const struct orlop_space space = {
        .size = sizeof(space),
        .known = ORLOP_SPACE_TOTAL | ORLOP_SPACE_RESERVE | (active ? ORLOP_SPACE_FREE : 0U),
        .name = name,
        .location = orlop_format(call, "thin pool %s/%s", group->name, name),
        .total_bytes = bytes,
        .reserve_bytes = bytes - usable,
        .free_bytes = usable - MIN(usable, used)};
    return list->add(list, &space);
}

orlop_status group_spaces(const struct group *group, struct orlop_call *call,
                          struct orlop_space_list *list)
{
    static const char fields[] =
        "lv_name,lv_size,lv_tags,lv_layout,pool_lv,data_percent,metadata_percent";
    struct extents extents;
    json_auto_t *rows = NULL;
    orlop_status status = read_extents(group, call, &extents);
    if (status == ORLOP_OK)
        status = lvm_report(call, WORDS("lvs", "-o", fields, group->name), &rows);
    if (status != ORLOP_OK)
        return status;
    const struct orlop_space space = {
        .size = sizeof(space),
        .known = ORLOP_SPACE_TOTAL | ORLOP_SPACE_RESERVE | ORLOP_SPACE_FREE,
        .location = orlop_format(call, "volume group %s", group->name),
        .total_bytes = extents.total_bytes,
        .reserve_bytes = group->reserve,
        .free_bytes = usable_bytes(group, extents.free_bytes)};
    status = list->add(list, &space);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (text_equal(row_text(row, "lv_layout"), "thin,pool") &&
            uses_thin_pool(group, rows, row_text(row, "lv_name")))
            status = add_thin_space(group, call, row, list);
    }
    return status;
}
