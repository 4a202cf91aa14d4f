#include "snapshot.h"

#include "support/base/text.h"

static const char *const kind_names[RECORD_KINDS] = {
    [RECORD_NODE] = SAMPLE_NODE,
    [RECORD_SYSTEM] = SAMPLE_SYSTEM,
    [RECORD_POD] = SAMPLE_POD,
    [RECORD_SANDBOX] = SAMPLE_SANDBOX,
    [RECORD_CONTAINER] = SAMPLE_CONTAINER,
    [RECORD_INTERFACE] = SAMPLE_INTERFACE,
    [RECORD_RUNTIME] = SAMPLE_RUNTIME,
    [RECORD_IMAGE_FS] = SAMPLE_IMAGE_FS,
    [RECORD_CONTAINER_FS] = SAMPLE_CONTAINER_FS,
    [RECORD_LOGS] = SAMPLE_LOGS,
    [RECORD_POD_FILES] = SAMPLE_POD_FILES,
    [RECORD_VOLUME] = SAMPLE_VOLUME,
};

static enum record_kind kind_of(const struct orlop_sample *sample)
{
    const char *name = orlop_pair_get(sample->labels, "kind");
    if (!name) {
        switch (sample->subject) {
        case ORLOP_SUBJECT_NODE:
            return RECORD_NODE;
        case ORLOP_SUBJECT_POD:
            return RECORD_POD;
        case ORLOP_SUBJECT_CONTAINER:
            return RECORD_CONTAINER;
        case ORLOP_SUBJECT_VOLUME:
            return RECORD_VOLUME;
        default:
            return RECORD_KINDS;
        }
    }
    enum record_kind kind = 0;
    while (kind < RECORD_KINDS && !text_equal(kind_names[kind], name))
        kind++;
    return kind;
}

static struct record *record_new(const struct orlop_sample *sample)
{
    static const char *const keys[] = {"name", "namespace", "uid",   "sandbox",
                                       "job",  "type",      "handle"};
    const char *texts[1 + ARRAY_SIZE(keys)] = {text_or(sample->id, NODE_ID)};
    size_t bytes = strlen(texts[0]) + 1;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        texts[i + 1] = text_or(orlop_pair_get(sample->labels, keys[i]), "");
        bytes += strlen(texts[i + 1]) + 1;
    }
    struct record *record = calloc(1, sizeof(*record) + bytes);
    if (!record)
        return NULL;
    const char **fields[ARRAY_SIZE(texts)] = {
        &record->id,      &record->name, &record->namespace_name, &record->uid,
        &record->sandbox, &record->job,  &record->type,           &record->handle};
    char *copy = record->text;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        char *end = stpcpy(copy, texts[i]);
        text_make_utf8(copy);
        *fields[i] = copy;
        copy = end + 1;
    }
    return record;
}

static void take_usage(struct figures *figures, const struct orlop_usage *usage)
{
    if (usage->known & ORLOP_USAGE_BYTES) {
        figures_set(figures, FIGURE_FS_CAPACITY, usage->capacity_bytes);
        figures_set(figures, FIGURE_FS_USED, usage->used_bytes);
        figures_set(figures, FIGURE_FS_AVAILABLE, usage->available_bytes);
    }
    if (usage->known & ORLOP_USAGE_INODES) {
        figures_set(figures, FIGURE_INODES, usage->inodes);
        figures_set(figures, FIGURE_INODES_FREE, usage->inodes_free);
        figures_set_rest(figures, FIGURE_INODES_USED, usage->inodes, usage->inodes_free);
    }
}

static void take_figures(struct figures *figures, const struct orlop_sample *sample)
{
    figures_read(figures, sample->figures);
    if (sample->usage)
        take_usage(figures, sample->usage);
    /* Nothing real is that large, and many readers of JSON would refuse the whole document. */
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figures->value[figure] > INT64_MAX)
            figures_forget(figures, figure);
    }
    static const enum figure times[] = {FIGURE_CPU_TIME, FIGURE_MEMORY_TIME, FIGURE_FS_TIME};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        if (!figures_have(figures, times[i]))
            figures_set(figures, times[i], (uint64_t)MAX(sample->time, 0));
    }
}

static bool join_sandbox(struct snapshot *snapshot, struct record *container)
{
    struct record *last = map_get(&snapshot->members, container->sandbox);
    if (!last)
        return map_put(&snapshot->members, container->sandbox, container);
    while (last->sibling)
        last = last->sibling;
    last->sibling = container;
    return true;
}

bool snapshot_add(struct snapshot *snapshot, const struct orlop_sample *sample)
{
    enum record_kind kind = kind_of(sample);
    if (kind == RECORD_KINDS)
        return true;
    AUTO_FREE struct record *record = record_new(sample);
    if (!record)
        return false;

    bool comes_in_lists = kind == RECORD_INTERFACE || kind == RECORD_LOGS || kind == RECORD_VOLUME;
    struct record *last = NULL;
    for (struct record *old = map_get(&snapshot->records[kind], record->id); old; old = old->next) {
        if (!comes_in_lists || text_equal(old->name, record->name)) {
            take_figures(&old->figures, sample);
            return true;
        }
        last = old;
    }
    if (last)
        last->next = record;
    else if (!map_put(&snapshot->records[kind], record->id, record))
        return false;
    struct record *added = TAKE(record);
    take_figures(&added->figures, sample);
    return kind != RECORD_CONTAINER || !*added->sandbox || join_sandbox(snapshot, added);
}

static void free_records(void *first)
{
    for (struct record *record = first, *next = NULL; record; record = next) {
        next = record->next;
        free(record);
    }
}

void snapshot_clear(struct snapshot *snapshot)
{
    map_clear(&snapshot->members, NULL);
    for (size_t kind = 0; kind < RECORD_KINDS; kind++)
        map_clear(&snapshot->records[kind], free_records);
}

const struct record *snapshot_find(const struct snapshot *snapshot, enum record_kind kind,
                                   const char *id)
{
    return map_get(&snapshot->records[kind], id);
}

const struct figures *snapshot_figures(const struct snapshot *snapshot, enum record_kind kind,
                                       const char *id)
{
    const struct record *record = snapshot_find(snapshot, kind, id);
    return record ? &record->figures : NULL;
}

const struct record *record_named(const struct record *first, const char *name)
{
    while (first && !text_equal(first->name, name))
        first = first->next;
    return first;
}
