#include "survey.h"

#include "lookup.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/block/device.h"
#include "support/block/volume.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <sys/stat.h>

#define FIELDS "lv_name,lv_size,lv_tags,pool_lv,data_percent,metadata_percent,lv_health_status"
#define LONGEST_AGE (60 * ORLOP_SECOND)
/* Writes to thin volumes lead to a new report no more often than this. */
#define BUSY_AGE (3 * ORLOP_SECOND)

struct survey {
    pthread_mutex_t lock;
    /* Each logical volume's row by its name; NULL if there is no report. */
    json_t *rows;
    /* Why lvs failed, or NULL. */
    char *failure;
    int64_t time;
    uint64_t stamp;
    /* By name, a hash of each attached thin volume's I/O counters. */
    json_t *counters;
    bool written;
};

struct survey *survey_new(void)
{
    struct survey *survey = malloc(sizeof(*survey));
    if (survey)
        *survey = (struct survey){.lock = PTHREAD_MUTEX_INITIALIZER, .counters = json_object()};
    return survey;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    json_decref(survey->rows);
    json_decref(survey->counters);
    free(survey->failure);
    pthread_mutex_destroy(&survey->lock);
    free(survey);
}

/* Changes when a device does, and when anybody runs lvm, which makes and removes a lock file. */
static uint64_t stamp_now(void)
{
    struct stat locks = {0};
    stat(LVM_LOCKS, &locks);
    return device_last_event() + (uint64_t)locks.st_mtim.tv_sec * ORLOP_SECOND +
           (uint64_t)locks.st_mtim.tv_nsec;
}

static void note_writes(struct survey *survey, const struct orlop_volume *volume)
{
    struct stat node;
    if (!text_equal(orlop_pair_get(volume->attributes, "thin"), "true") || !volume->source ||
        stat(volume->source, &node) < 0)
        return;
    AUTO_FREE char *text =
        file_read(AT_FDCWD, device_attribute(node.st_rdev, "stat").text, KIB, NULL);
    json_int_t hash = (json_int_t)text_hash(text_or(text, ""));
    survey->written |=
        json_integer_value(json_object_get(survey->counters, volume->handle)) != hash;
    json_object_set_new(survey->counters, volume->handle, json_integer(hash));
}

static orlop_status refresh(struct survey *survey, const struct group *group,
                            struct orlop_call *call)
{
    json_auto_t *list = NULL;
    json_auto_t *rows = json_object();
    orlop_status status = lvm_report(call, WORDS("lvs", "-o", FIELDS, group->name), &list);
    bool complete =
        text_replace(&survey->failure, status == ORLOP_OK ? NULL : call->host->error(call)) && rows;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *row = json_array_get(list, i);
        complete &= json_object_set(rows, row_text(row, "lv_name"), row) == 0;
    }
    json_decref(survey->rows);
    survey->rows = complete ? TAKE(rows) : NULL;
    survey->time = clock_monotonic();
    survey->stamp = stamp_now();
    survey->written = false;
    return complete ? ORLOP_OK : orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
}

static orlop_status judge_pool(const struct group *group, struct orlop_call *call, json_t *pool,
                               struct orlop_health *result)
{
    const char *state = row_text(pool, "lv_health_status");
    bool full = text_equal(state, "out_of_data") ||
                MAX(row_number(pool, "data_percent"), row_number(pool, "metadata_percent")) >=
                    group->full_percent;
    if (*state && !text_equal(state, "out_of_data"))
        return orlop_fail(call, ORLOP_FINAL, "the thin pool %s/%s reports %s: see lvmthin(7)",
                          group->name, row_text(pool, "lv_name"), state);
    if (full) {
        result->reason = "PoolFull";
        result->message = orlop_format(call,
                                       "the thin pool %s/%s is nearly full, and then writes fail: "
                                       "enlarge it with lvextend, or run fstrim on its volumes",
                                       group->name, row_text(pool, "lv_name"));
    }
    return ORLOP_OK;
}

/* In the middle of a revert, the volume goes by another name. */
static json_t *row_of(const struct survey *survey, const struct orlop_volume *volume)
{
    char old[VOLUME_NAME_MAX + sizeof(SUFFIX_OLD)];
    snprintf(old, sizeof(old), "%s" SUFFIX_OLD, volume->handle);
    json_t *row = json_object_get(survey->rows, volume->handle);
    return row ? row : json_object_get(survey->rows, old);
}

static orlop_status judge(const struct group *group, struct orlop_call *call,
                          const struct orlop_volume *volume, struct orlop_health *result)
{
    const struct survey *survey = group->survey;
    json_t *row = row_of(survey, volume);
    if (survey->failure)
        return orlop_fail(call, ORLOP_TRANSIENT, "%s; see whether its disks are there (pvs)",
                          survey->failure);
    if (!row)
        return orlop_fail(call, ORLOP_NOT_FOUND, "%s/%s is gone: " VOLUME_GONE_ADVICE, group->name,
                          volume->handle);
    if (!tags_have(row_text(row, "lv_tags"), group->tag)) {
        call->host->set_error(call,
                              "%s/%s lacks the tag %s, so it is not the volume that was there: put "
                              "that back, or add the tag with lvchange --addtag",
                              group->name, volume->handle, group->tag);
        return volume_report_broken(call, "StorageReplaced", result);
    }
    if (row_number(row, "lv_size") < volume->bytes) {
        call->host->set_error(call, "%s/%s has only %s of the volume's %s: see vgcfgrestore(8)",
                              group->name, volume->handle,
                              quantity_approximate(row_number(row, "lv_size")).text,
                              quantity_approximate(volume->bytes).text);
        return volume_report_broken(call, "StorageTruncated", result);
    }
    if (text_equal(row_text(row, "lv_health_status"), "partial"))
        return orlop_fail(call, ORLOP_TRANSIENT, "a disk of %s/%s is missing: \"pvs\" shows which",
                          group->name, volume->handle);
    json_t *pool = json_object_get(survey->rows, row_text(row, "pool_lv"));
    bool can_take_more = row_number(row, "data_percent") < 100;
    return pool && volume->source && can_take_more ? judge_pool(group, call, pool, result)
                                                   : ORLOP_OK;
}

orlop_status survey_health(const struct group *group, struct orlop_call *call,
                           const struct orlop_volume *volume, struct orlop_health *result)
{
    struct survey *survey = group->survey;
    orlop_status status = group_hold(group, call);
    if (status != ORLOP_OK)
        return status;
    pthread_mutex_lock(&survey->lock);
    note_writes(survey, volume);
    int64_t age = clock_monotonic() - survey->time;
    json_t *row = row_of(survey, volume);
    bool busy = survey->failure || survey->written;
    /* The stamp can miss a change, so the report is also renewed if it lacks the volume or shows it
     * too small. */
    bool behind = !survey->failure && row_number(row, "lv_size") < volume->bytes;
    if (!survey->rows || behind || survey->stamp != stamp_now() ||
        age > (busy ? BUSY_AGE : LONGEST_AGE))
        status = refresh(survey, group, call);
    if (status == ORLOP_OK)
        status = judge(group, call, volume, result);
    pthread_mutex_unlock(&survey->lock);
    return status;
}
