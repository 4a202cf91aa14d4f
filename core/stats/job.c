#include "stats/job.h"

#include "plugin/routing.h"

/* Copies texts one after another into a buffer. With a NULL `next` it only adds up their sizes. */
struct packer {
    char *next;
    size_t bytes;
};

static const char *pack_text(struct packer *packer, const char *text)
{
    size_t bytes = text ? strlen(text) + 1 : 0;
    packer->bytes += bytes;
    if (!packer->next || !text)
        return NULL;
    char *copy = memcpy(packer->next, text, bytes);
    packer->next += bytes;
    return copy;
}

/* A pass has thousands of figures, so a sample and all its text share one allocation. */
static struct stored_sample *store_sample(const struct orlop_sample *sample)
{
    size_t labels = 0;
    size_t figures = 0;
    struct packer measure = {0};
    pack_text(&measure, sample->id);
    for (; sample->labels && sample->labels[labels].key; labels++) {
        pack_text(&measure, sample->labels[labels].key);
        pack_text(&measure, sample->labels[labels].value);
    }
    for (; sample->figures && sample->figures[figures].name; figures++)
        pack_text(&measure, sample->figures[figures].name);

    struct stored_sample *stored =
        calloc(1, sizeof(*stored) + (figures + 1) * sizeof(struct orlop_figure) +
                      (labels + 1) * sizeof(struct orlop_pair) + measure.bytes);
    if (!stored)
        return NULL;
    struct orlop_figure *figure_copies = (struct orlop_figure *)(stored + 1);
    struct orlop_pair *label_copies = (struct orlop_pair *)(figure_copies + figures + 1);
    struct packer packer = {.next = (char *)(label_copies + labels + 1)};
    for (size_t i = 0; i < labels; i++) {
        label_copies[i].key = pack_text(&packer, sample->labels[i].key);
        label_copies[i].value = pack_text(&packer, sample->labels[i].value);
    }
    for (size_t i = 0; i < figures; i++)
        figure_copies[i] = (struct orlop_figure){pack_text(&packer, sample->figures[i].name),
                                                 sample->figures[i].value};
    sized_copy(&stored->usage, sizeof(stored->usage), sample->usage);
    stored->usage.size = sizeof(stored->usage);
    stored->public = (struct orlop_sample){.size = sizeof(stored->public),
                                           .subject = sample->subject,
                                           .id = pack_text(&packer, sample->id),
                                           .time = sample->time ? sample->time : clock_wall(),
                                           .labels = label_copies,
                                           .figures = figure_copies,
                                           .usage = sample->usage ? &stored->usage : NULL};
    return stored;
}

static orlop_status add_sample(struct orlop_collector *collector, const struct orlop_sample *given)
{
    struct job *job = CONTAINER_OF(collector, struct job, public);
    struct orlop_sample sample;
    sized_copy(&sample, sizeof(sample), given);
    struct stored_sample *stored = store_sample(&sample);
    if (!stored)
        return fail_memory(&job->call.error);
    stored->public.source = job->source->context.name;
    if (sample.subject == ORLOP_SUBJECT_VOLUME)
        stored->target = map_get(&job->targets, sample.id);
    STAILQ_INSERT_TAIL(&job->samples, stored, link);
    job->progressed = clock_monotonic();
    return ORLOP_OK;
}

/* A plugin that fails leaves the figures as they were. */
static void correct_usage(struct call *call, const struct target *target, struct orlop_usage *usage)
{
    struct orlop_usage corrected = *usage;
    if (target->filesystem && INSTANCE_CALL(target->filesystem, call, filesystem.usage,
                                            &target->mounted, &corrected) == ORLOP_OK)
        *usage = corrected;
    corrected = *usage;
    if (target->pool &&
        INSTANCE_CALL(target->pool, call, volume.usage, &target->volume, &corrected) == ORLOP_OK)
        *usage = corrected;
}

static void run(struct work *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    AUTO_FREE const struct orlop_stats_volume **volumes =
        calloc(map_count(&job->targets) + 1, sizeof(void *));
    AUTO_FREE struct orlop_pair *hints = json_to_pairs(job->hints);
    if (!volumes || !hints) {
        job->status = fail_memory(&job->call.error);
        return;
    }
    size_t count = 0;
    const struct target *target = NULL;
    map_foreach (&job->targets, target)
        volumes[count++] = &target->public;

    const struct orlop_stats_query query = {sizeof(query), job->subjects, volumes, hints};
    struct orlop_call *call = instance_enter(job->source, &job->call);
    call->deadline = MIN(call->deadline, job->deadline);
    job->status = instance_leave(
        job->source, &job->call,
        job->source->plugin->stats.collect(job->source->data, call, &query, &job->public));

    AUTO_CALL struct call correction;
    call_init(&correction, job->call.runtime);
    struct stored_sample *sample = NULL;
    STAILQ_FOREACH (sample, &job->samples, link) {
        if (sample->target && sample->public.usage)
            correct_usage(&correction, sample->target, &sample->usage);
    }
}

struct job *job_new(struct instance *source, uint32_t subjects, json_t *hints, int64_t timeout)
{
    struct job *job = malloc(sizeof(*job));
    if (!job)
        return NULL;
    int64_t now = clock_monotonic();
    *job = (struct job){.work = {.run = run, .urgent = true},
                        .source = source,
                        .subjects = subjects,
                        .hints = json_incref(hints),
                        .started = now,
                        .deadline = now + timeout,
                        .progressed = now,
                        .public = {.size = sizeof(job->public), .add = add_sample}};
    STAILQ_INIT(&job->samples);
    call_init(&job->call, source->context.runtime);
    return job;
}

static void target_free(void *data)
{
    struct target *target = data;
    json_decref(target->attributes);
    free(target);
}

void job_free(struct job *job)
{
    for (struct stored_sample *sample = STAILQ_FIRST(&job->samples), *next; sample; sample = next) {
        next = STAILQ_NEXT(sample, link);
        free(sample);
    }
    map_clear(&job->targets, target_free);
    json_decref(job->hints);
    call_clear(&job->call);
    free(job);
}

static void find_correctors(struct job *job, struct target *target, const struct volume *volume)
{
    const struct registry *registry = volume->node->registry;
    const struct record *record = &volume->record;
    struct error ignored;
    struct instance *pool = NULL;
    struct instance *filesystem = NULL;
    if (registry_find(registry, record->pool, &pool, &ignored) == ORLOP_OK &&
        pool->plugin->volume.usage) {
        target->attributes = json_incref(record->attributes);
        target->volume.attributes = call_keep(&job->call, json_to_pairs(record->attributes));
        target->pool = target->volume.attributes ? pool : NULL;
    }
    if (record->form == FORM_FILESYSTEM && record->fs_type &&
        route_filesystem(registry, record->fs_type, &filesystem, &target->mounted.type, &ignored) ==
            ORLOP_OK &&
        filesystem->plugin->filesystem.usage)
        target->filesystem = filesystem;
}

bool job_add_volume(struct job *job, const struct volume *volume)
{
    const struct record *record = &volume->record;
    const char *texts[] = {record->id, volume->stage.path, record->handle, volume->source};
    struct packer packer = {0};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        pack_text(&packer, texts[i]);
    if (map_get(&job->targets, record->id))
        return true;
    struct target *target = malloc(sizeof(*target) + packer.bytes);
    if (!target || !map_put(&job->targets, record->id, target)) {
        free(target);
        return false;
    }
    packer.next = (char *)(target + 1);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        texts[i] = pack_text(&packer, texts[i]);
    *target = (struct target){
        .public = {sizeof(target->public), 0, texts[0], texts[1], volume->stage.device},
        .generation = volume->generation,
        .volume = {.size = sizeof(target->volume),
                   .handle = texts[2],
                   .bytes = record->bytes,
                   .source = texts[3]},
        .mounted = {.size = sizeof(target->mounted),
                    .device = texts[3],
                    .device_bytes = record->bytes,
                    .mount_path = texts[1]}};
    find_correctors(job, target, volume);
    return true;
}
