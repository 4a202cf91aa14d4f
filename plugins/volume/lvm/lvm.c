/* Logical volumes, thick or thin, in one volume group. */
#include "cut.h"
#include "lookup.h"
#include "request.h"
#include "restore.h"
#include "snapshots.h"
#include "survey.h"
#include "zeroing.h"

#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"

#include <fcntl.h>
#include <inttypes.h>

#define MOST_OVERCOMMIT 1000

static orlop_status make_volume(struct group *group, struct orlop_call *call,
                                const struct orlop_volume_create *request, struct logical *logical)
{
    const char *thin_pool = NULL;
    uint64_t bytes = request->bytes;
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(group);
    orlop_status status = request_choose_pool(group, call, request->spec, &thin_pool);
    if (status == ORLOP_OK)
        status = group_admit(group, call, thin_pool, 0, &bytes);
    if (status != ORLOP_OK)
        return status;

    struct command command = {0};
    logical_begin_blank(call, &command, thin_pool, bytes);
    command_add_all(&command, WORDS("--name", request->name, "--addtag", TAG_UNUSED));
    request_add_tags(group, call, request, &command);
    if (!thin_pool)
        command_add(&command, "--addtag=" TAG_ALL_DIRTY);
    command_add(&command, group->name);
    status = lvm_change(call, &command);

    const char *cause = orlop_format(call, "%s", call->host->error(call));
    orlop_status found = group_find(group, call, request->name, logical);
    if (status == ORLOP_OK)
        return found == ORLOP_OK ? ORLOP_OK : ORLOP_UNCERTAIN;
    return orlop_fail(call, found == ORLOP_NOT_FOUND ? ORLOP_FINAL : ORLOP_UNCERTAIN, "%s",
                      text_or(cause, "lvcreate failed"));
}

static orlop_status lvm_create(void *instance, struct orlop_call *call,
                               const struct orlop_volume_create *request,
                               struct orlop_volume_result *result)
{
    struct logical logical = {0};
    orlop_status status = request_find(instance, call, request, &logical);
    if (status == ORLOP_NOT_FOUND)
        status = make_volume(instance, call, request, &logical);
    if (status == ORLOP_OK)
        status = logical_clean(call, &logical);
    if (status != ORLOP_OK)
        return status;
    return request_describe(instance, call, &logical, result) == ORLOP_OK ? ORLOP_OK
                                                                          : ORLOP_UNCERTAIN;
}

/* A volume that was created raw has TAG_RAW. One that was adopted as raw has the attribute
 * instead. */
static bool is_raw(const struct orlop_volume *volume, const struct logical *logical)
{
    return tags_have(logical->tags, TAG_RAW) ||
           text_equal(orlop_pair_get(volume->attributes, "raw"), "true");
}

static orlop_status lvm_destroy(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume)
{
    struct logical logical = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_MUST_GO, &logical);
    if (status == ORLOP_OK)
        status = logical_require_closed(instance, call, &logical);
    if (status == ORLOP_OK)
        status = group_require_no_dependents(instance, call, &logical);
    if (status == ORLOP_OK && is_raw(volume, &logical))
        status = logical_drop_spare(instance, call, logical.name);
    if (status == ORLOP_OK)
        status = lvm_do(call, WORDS("lvremove", "--yes", logical.full_name));
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

static orlop_status lvm_attach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               struct orlop_volume_attached *result)
{
    struct logical logical = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_GO, &logical);
    /* It still needs zeroing only if it was recovered from a create that never finished. */
    if (status == ORLOP_OK)
        status = logical_clean(call, &logical);
    if (status == ORLOP_OK && tags_have(logical.tags, TAG_UNUSED) &&
        !(volume->flags & ORLOP_STATE_UNFORMATTED))
        status = lvm_do(call, WORDS("lvchange", "--deltag", TAG_UNUSED, logical.full_name));
    if (status == ORLOP_OK)
        status = logical_activate(call, &logical);
    result->source = logical.device;
    result->flags = logical.thin_pool ? ORLOP_ATTACHED_THIN : 0;
    return status;
}

/* Removes the mapping of a device whose disk has failed. lvm cannot deactivate it without its
 * group, so it would hold the disk for good. A device that can still be read is kept, since its
 * mapping may be the last record of where the data lies. */
static bool release_dead_device(struct orlop_call *call, const char *device)
{
    _Alignas(4096) char block[4096];
    int fd = device ? open(device, O_RDONLY | O_DIRECT | O_CLOEXEC) : -1;
    bool dead = fd >= 0 && read(fd, block, sizeof(block)) < 0 && errno == EIO;
    cleanup_close(&fd);
    return dead && lvm_remove_mapping(call, device) == ORLOP_OK;
}

static orlop_status lvm_detach(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume)
{
    struct logical logical = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_GO, &logical);
    if (status == ORLOP_TRANSIENT && release_dead_device(call, volume->source))
        return ORLOP_OK;
    if (status == ORLOP_OK)
        status = logical_require_closed(instance, call, &logical);
    if (status == ORLOP_OK && logical.active)
        status = logical_deactivate(call, &logical);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

/* New extents need zeroing only for a thick raw volume: a filesystem never shows a block that it
 * has not written, and a thin pool zeroes by itself. */
static orlop_status extend(struct group *group, struct orlop_call *call,
                           const struct logical *logical, bool raw, uint64_t bytes)
{
    if (raw && !logical->thin_pool)
        return logical_extend_clean(group, call, logical, bytes);
    GROUP_LOCKED pthread_mutex_t *lock = group_lock(group);
    orlop_status status = group_admit(group, call, logical->thin_pool, logical->bytes, &bytes);
    if (status != ORLOP_OK)
        return status;
    const char *size = orlop_format(call, "--size=%" PRIu64 "b", bytes);
    return size ? lvm_do(call, WORDS("lvextend", size, logical->full_name)) : ORLOP_FINAL;
}

static bool shows_size(const struct logical *logical)
{
    uint64_t bytes = 0;
    AUTO_CLOSE int fd = open(logical->device, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && device_bytes(fd, &bytes) && bytes >= logical->bytes;
}

static orlop_status lvm_expand(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume,
                               const struct orlop_volume_size *wanted,
                               struct orlop_volume_size *result)
{
    struct logical logical = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_GO, &logical);
    if (status == ORLOP_OK && logical.bytes < wanted->bytes) {
        status = extend(instance, call, &logical, is_raw(volume, &logical), wanted->bytes);
        if (status == ORLOP_OK && group_find(instance, call, logical.name, &logical) != ORLOP_OK)
            return ORLOP_UNCERTAIN;
    }
    /* An lvextend that died may have changed the metadata and not the device. */
    if (status == ORLOP_OK && logical.active && !shows_size(&logical))
        status = lvm_do(call, WORDS("lvchange", "--refresh", logical.full_name));
    if (status != ORLOP_OK)
        return status;
    if (logical.bytes < wanted->bytes || (logical.active && !shows_size(&logical)))
        return orlop_fail(call, ORLOP_UNCERTAIN, "%s does not show its new size", logical.device);
    result->bytes = logical.bytes;
    return ORLOP_OK;
}

static orlop_status lvm_list(void *instance, struct orlop_call *call,
                             struct orlop_volume_list *list)
{
    json_auto_t *rows = NULL;
    orlop_status status = group_list(instance, call, &rows);
    for (size_t i = 0; status == ORLOP_OK && i < json_array_size(rows); i++) {
        struct logical logical;
        struct orlop_volume_result entry = {.size = sizeof(entry)};
        status = logical_from_row(instance, call, json_array_get(rows, i), &logical);
        if (status != ORLOP_OK || !lookup_is_volume(rows, logical.name))
            continue;
        status = request_describe(instance, call, &logical, &entry);
        entry.space = logical.thin_pool;
        entry.used_bytes = logical.bytes;
        if (!logical.thin_pool || percent_of(row_text(json_array_get(rows, i), "data_percent"),
                                             logical.bytes, &entry.used_bytes))
            entry.flags |= ORLOP_VOLUME_MEASURED;
        if (status == ORLOP_OK)
            status = list->add(list, &entry);
    }
    return status;
}

static orlop_status lvm_capacity(void *instance, struct orlop_call *call,
                                 const struct orlop_volume_spec *spec,
                                 struct orlop_capacity *result)
{
    struct room room = {0};
    const char *thin_pool = NULL;
    orlop_status status = request_choose_pool(instance, call, spec, &thin_pool);
    if (status == ORLOP_OK)
        status = group_room(instance, call, thin_pool, &room);
    result->total_bytes = room.total_bytes;
    result->available_bytes = room.available_bytes;
    return status;
}

static orlop_status lvm_spaces(void *instance, struct orlop_call *call,
                               struct orlop_space_list *list)
{
    return group_spaces(instance, call, list);
}

static orlop_status lvm_adopt(void *instance, struct orlop_call *call,
                              const struct orlop_volume_adopt *request,
                              struct orlop_volume_result *result)
{
    struct logical logical = {0};
    orlop_status status = lookup_name(instance, call, request->handle, LEFTOVERS_STAY, &logical);
    if (status != ORLOP_OK)
        return status == ORLOP_EXISTS ? ORLOP_INVALID : status;
    status = request_describe(instance, call, &logical, result);
    if (status != ORLOP_OK || !(request->spec->flags & ORLOP_SPEC_BLOCK))
        return status;
    return volume_add_attribute(call, result, "raw", "true");
}

static orlop_status lvm_relabel(void *instance, struct orlop_call *call,
                                const struct orlop_volume *volume, const char *label)
{
    struct logical logical = {0};
    orlop_status status = lookup_volume(instance, call, volume, LEFTOVERS_GO, &logical);
    return status == ORLOP_OK ? logical_relabel(call, &logical, label) : status;
}

static orlop_status lvm_health(void *instance, struct orlop_call *call,
                               const struct orlop_volume *volume, struct orlop_health *result)
{
    return survey_health(instance, call, volume, result);
}

static void report_room(const struct group *group, struct orlop_call *call, bool thin)
{
    struct room room = {0};
    orlop_status status = group_room(group, call, thin ? group->thin_pool : NULL, &room);
    tool_report(call, status, ORLOP_FINDING_ERROR, NULL);
    const char *what = orlop_format(
        call, "the %s %s has %s free of %s", thin ? "thin pool" : "volume group",
        thin ? group->thin_pool : group->name, quantity_approximate(room.available_bytes).text,
        quantity_approximate(room.total_bytes).text);
    /* A full group is no cause for a warning if it has a thin pool, which often takes all of it. */
    bool low =
        room.available_bytes < MIN(room.total_bytes / 20, 10 * GIB) && (thin || !group->thin_pool);
    if (status == ORLOP_OK && what)
        call->host->finding(call, low ? ORLOP_FINDING_WARNING : ORLOP_FINDING_OK, what,
                            low ? room.advice : NULL);
}

static void lvm_doctor(void *instance, struct orlop_call *call)
{
    const struct group *group = instance;
    report_room(group, call, false);
    if (group->thin_pool)
        report_room(group, call, true);
}

static bool is_lvm_name(const char *name)
{
    return tag_is_valid(name) && !strpbrk(name, "/=:");
}

static orlop_status lvm_new(struct orlop_call *call, void **instance)
{
    const struct orlop_host *host = call->host;
    const struct orlop_context *context = call->context;
    const struct group group = {
        .name = host->setting_text(context, "volume_group"),
        .thin_pool = host->setting_text(context, "thin_pool"),
        .tag = host->setting_text(context, "tag"),
        .reserve = (uint64_t)host->setting_number(context, "reserve"),
        .overcommit = (uint64_t)host->setting_number(context, "overcommit"),
        .full_percent = (uint64_t)host->setting_number(context, "full_percent"),
        .resizes_disks = host->setting_number(context, "resize_disks"),
        .allocation = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!is_lvm_name(group.name) || (group.thin_pool && !is_lvm_name(group.thin_pool)))
        return orlop_fail(call, ORLOP_INVALID,
                          "volume_group and thin_pool are bare names, as vgs and lvs show them");
    if (!tag_is_valid(group.tag))
        return orlop_fail(call, ORLOP_INVALID, "tag takes letters, digits and _ + . - / = :");
    if (group.overcommit < 1 || group.overcommit > MOST_OVERCOMMIT)
        return orlop_fail(call, ORLOP_INVALID, "overcommit must be from 1 to %d", MOST_OVERCOMMIT);
    if (group.full_percent < 1 || group.full_percent > 100)
        return orlop_fail(call, ORLOP_INVALID, "full_percent must be from 1 to 100");
    struct group *made = malloc(sizeof(*made));
    struct pool_hold *hold = malloc(sizeof(*hold));
    struct survey *survey = survey_new();
    if (!made || !hold || !survey) {
        free(made);
        free(hold);
        survey_free(survey);
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    }
    pool_hold_init(hold);
    *made = group;
    made->hold = hold;
    made->survey = survey;
    *instance = made;
    return ORLOP_OK;
}

static void lvm_free(void *instance)
{
    struct group *group = instance;
    pthread_mutex_destroy(&group->allocation);
    pool_hold_clear(group->hold);
    free(group->hold);
    survey_free(group->survey);
    free(group);
}

static const struct orlop_setting settings[] = {
    {"volume_group", ORLOP_SETTING_TEXT, ORLOP_SETTING_REQUIRED, NULL, "an existing volume group"},
    {"thin_pool", ORLOP_SETTING_TEXT, 0, NULL, "an existing thin pool in it, for thin volumes"},
    {"tag", ORLOP_SETTING_TEXT, 0, "orlop", "only volumes that carry this tag are touched"},
    {"reserve", ORLOP_SETTING_SIZE, 0, "0", "space in the group that thick volumes leave free"},
    {"overcommit", ORLOP_SETTING_INTEGER, 0, "1",
     "the thin volumes' sizes may add up to this many times the thin pool"},
    {"full_percent", ORLOP_SETTING_INTEGER, 0, "90",
     "a thin pool whose data or metadata is this full takes no more"},
    {"resize_disks", ORLOP_SETTING_BOOLEAN, 0, "true",
     "run pvresize on a physical volume whose disk was enlarged"},
    {NULL},
};

static const struct orlop_setting parameters[] = {
    {"thin", ORLOP_SETTING_BOOLEAN, 0, "false", "make the volume in the thin pool"},
    {NULL},
};

static const struct orlop_volume_ops volume_ops = {
    .size = sizeof(volume_ops),
    .form = ORLOP_FORM_DEVICE,
    .parameters = parameters,
    .create = lvm_create,
    .destroy = lvm_destroy,
    .attach = lvm_attach,
    .detach = lvm_detach,
    .expand = lvm_expand,
    .list = lvm_list,
    .capacity = lvm_capacity,
    .adopt = lvm_adopt,
    .flags = ORLOP_POOL_REMEMBERS_USE,
    .relabel = lvm_relabel,
    .health = lvm_health,
    .snapshot_cut = lvm_snapshot_cut,
    .snapshot_finish = lvm_snapshot_finish,
    .snapshot_find = lvm_snapshot_find,
    .snapshot_list = lvm_snapshot_list,
    .snapshot_destroy = lvm_snapshot_destroy,
    .restore = lvm_restore,
    .revert = lvm_revert,
    .spaces = lvm_spaces,
};

ORLOP_PLUGIN(.name = "lvm", .summary = "logical volumes in a volume group",
             .version = ORLOP_VERSION, .threads = ORLOP_THREADS_CONCURRENT, .settings = settings,
             .create = lvm_new, .destroy = lvm_free, .doctor = lvm_doctor, .volume = &volume_ops);
