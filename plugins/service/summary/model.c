#include "model.h"

/* A total is known only if all its terms are. */
struct total {
    uint64_t value;
    bool unknown;
};

static void total_add(struct total *total, const struct figures *term, enum figure figure)
{
    if (!figures_have(term, figure) || term->value[figure] > INT64_MAX - total->value)
        total->unknown = true;
    else
        total->value += term->value[figure];
}

static void total_store(struct total total, struct figures *figures, enum figure figure)
{
    if (!total.unknown)
        figures_set(figures, figure, total.value);
}

static void take_later(struct figures *figures, const struct figures *other, enum figure time)
{
    if (figures_have(other, time))
        figures_set(figures, time, MAX(figures->value[time], other->value[time]));
}

static const struct figures *if_measured(const struct figures *figures)
{
    return figures_have(figures, FIGURE_CPU_USAGE) || figures_have(figures, FIGURE_WORKING_SET)
               ? figures
               : NULL;
}

/* Gives what lies on the node's filesystem that filesystem's size and free space. */
static void take_room(struct figures *figures, const struct figures *node_fs)
{
    static const enum figure room[] = {FIGURE_FS_AVAILABLE, FIGURE_FS_CAPACITY, FIGURE_INODES_FREE,
                                       FIGURE_INODES};
    for (size_t i = 0; i < ARRAY_SIZE(room); i++) {
        if (figures_have(node_fs, room[i]))
            figures_set(figures, room[i], node_fs->value[room[i]]);
    }
}

/* One pod, while it is put together. */
struct draft {
    const struct sources *sources;
    const struct figures *node_fs;
    /* The snapshot that lists it, and whether that still holds. */
    const struct snapshot *listing;
    bool is_current;
    struct pod_summary *pod;
};

static void add_container(const struct draft *draft, const struct record *record)
{
    const struct sources *sources = draft->sources;
    const struct figures *counted = snapshot_figures(sources->kernel, RECORD_CONTAINER, record->id);
    const struct figures *reported =
        snapshot_figures(sources->runtime, RECORD_CONTAINER, record->id);
    /* While the runtime is away, a container lives as long as its cgroup. */
    if (!draft->is_current && !counted)
        return;

    struct pod_summary *pod = draft->pod;
    struct container_summary *container = &pod->containers[pod->container_count++];
    *container = (struct container_summary){.record = record, .rootfs = reported};
    const struct figures *choices[] = {draft->is_current ? &record->figures : NULL, counted,
                                       reported};
    for (size_t i = 0; i < ARRAY_SIZE(choices) && !container->usage; i++)
        container->usage = if_measured(choices[i]);

    const struct record *logs =
        record_named(snapshot_find(sources->files, RECORD_LOGS, pod->sandbox->uid), record->name);
    if (logs) {
        container->logs = logs->figures;
        take_room(&container->logs, draft->node_fs);
    }
}

static void sum_containers(struct pod_summary *pod)
{
    static const enum figure additive[] = {
        FIGURE_CPU_RATE, FIGURE_CPU_USAGE,   FIGURE_MEMORY_USAGE,      FIGURE_WORKING_SET,
        FIGURE_RSS,      FIGURE_PAGE_FAULTS, FIGURE_MAJOR_PAGE_FAULTS, FIGURE_SWAP_USAGE};
    for (size_t i = 0; i < ARRAY_SIZE(additive); i++) {
        struct total total = {0};
        for (size_t j = 0; j < pod->container_count; j++)
            total_add(&total, pod->containers[j].usage, additive[i]);
        total_store(total, &pod->usage, additive[i]);
    }
    for (size_t j = 0; j < pod->container_count; j++) {
        take_later(&pod->usage, pod->containers[j].usage, FIGURE_CPU_TIME);
        take_later(&pod->usage, pod->containers[j].usage, FIGURE_MEMORY_TIME);
    }
}

static void merge_usage(const struct draft *draft)
{
    struct pod_summary *pod = draft->pod;
    const struct snapshot *origin = draft->listing;
    const struct figures *usage = draft->is_current ? if_measured(&pod->sandbox->figures) : NULL;
    if (!usage) {
        origin = draft->sources->kernel;
        usage = if_measured(snapshot_figures(origin, RECORD_POD, pod->sandbox->uid));
    }
    if (usage)
        pod->usage = *usage;
    else
        sum_containers(pod);
    pod->interfaces = snapshot_find(origin, RECORD_INTERFACE, pod->sandbox->uid);

    if (figures_have(&pod->usage, FIGURE_PROCESSES))
        return;
    struct total processes = {0};
    for (size_t i = 0; i < pod->container_count; i++)
        total_add(&processes, pod->containers[i].usage, FIGURE_PROCESSES);
    total_store(processes, &pod->usage, FIGURE_PROCESSES);
}

struct disk_total {
    struct total bytes;
    struct total inodes;
    struct figures *figures;
};

static void disk_add(struct disk_total *disk, const struct figures *term)
{
    total_add(&disk->bytes, term, FIGURE_FS_USED);
    total_add(&disk->inodes, term, FIGURE_INODES_USED);
    take_later(disk->figures, term, FIGURE_FS_TIME);
}

static void merge_ephemeral_storage(const struct draft *draft)
{
    struct pod_summary *pod = draft->pod;
    const struct snapshot *files = draft->sources->files;
    const char *uid = pod->sandbox->uid;
    const struct figures *pod_files = snapshot_figures(files, RECORD_POD_FILES, uid);
    if (!pod_files)
        return;
    struct disk_total disk = {.figures = &pod->ephemeral};
    disk_add(&disk, pod_files);
    for (size_t i = 0; i < pod->container_count; i++)
        disk_add(&disk, pod->containers[i].rootfs);
    /* The logs of a container that has ended fill the disk too. */
    for (const struct record *logs = snapshot_find(files, RECORD_LOGS, uid); logs;
         logs = logs->next)
        disk_add(&disk, &logs->figures);
    for (const struct record *volume = snapshot_find(files, RECORD_VOLUME, uid); volume;
         volume = volume->next) {
        if (text_equal(volume->type, "ephemeral"))
            disk_add(&disk, &volume->figures);
    }
    total_store(disk.bytes, &pod->ephemeral, FIGURE_FS_USED);
    total_store(disk.inodes, &pod->ephemeral, FIGURE_INODES_USED);
    take_room(&pod->ephemeral, draft->node_fs);
}

static void add_volume(struct pod_summary *pod, struct volume_summary volume)
{
    if (figures_have(volume.figures, FIGURE_FS_USED))
        pod->volumes[pod->volume_count++] = volume;
}

static struct volume_summary kubelet_volume(const struct draft *draft, const struct record *folder,
                                            const struct pod_claim *claims)
{
    struct volume_summary volume = {folder->name, NULL, &folder->figures};
    if (!text_equal(folder->type, "mounted"))
        return volume;
    const struct record *own =
        snapshot_find(draft->sources->volumes, RECORD_VOLUME, folder->handle);
    if (own) {
        volume.figures = &own->figures;
        volume.claim = text_or(own->name, NULL);
    }
    while (claims && !text_equal(claims->volume, folder->name))
        claims = claims->next;
    if (claims) {
        volume.name = claims->name;
        volume.claim = claims->claim;
    }
    return volume;
}

static struct volume_summary job_volume(const struct draft *draft, const struct pod_claim *claim)
{
    const struct record *own = NULL;
    map_foreach (&draft->sources->volumes->records[RECORD_VOLUME], own) {
        if (text_equal(own->name, claim->claim) &&
            text_equal(own->namespace_name, draft->pod->sandbox->namespace_name))
            break;
    }
    return (struct volume_summary){claim->name, claim->claim, own ? &own->figures : NULL};
}

static bool merge_volumes(const struct draft *draft)
{
    const struct sources *sources = draft->sources;
    struct pod_summary *pod = draft->pod;
    const struct record *folders = snapshot_find(sources->files, RECORD_VOLUME, pod->sandbox->uid);
    const struct pod_claim *claims = sources->claims_of(sources->claims_data, pod->sandbox->uid);
    size_t most = 1;
    for (const struct record *folder = folders; folder; folder = folder->next)
        most++;
    for (const struct pod_claim *claim = claims; claim; claim = claim->next)
        most++;
    pod->volumes = calloc(most, sizeof(*pod->volumes));
    if (!pod->volumes)
        return false;

    for (const struct record *folder = folders; folder; folder = folder->next)
        add_volume(pod, kubelet_volume(draft, folder, claims));
    for (const struct pod_claim *claim = claims; claim && *pod->sandbox->job; claim = claim->next)
        add_volume(pod, job_volume(draft, claim));
    return true;
}

static bool add_pod(struct model *model, struct draft draft, const struct record *sandbox)
{
    const struct record *first = map_get(&draft.listing->members, sandbox->id);
    size_t most = 1;
    for (const struct record *record = first; record; record = record->sibling)
        most++;
    struct pod_summary *pod = draft.pod = &model->pods[model->pod_count];
    *pod = (struct pod_summary){.sandbox = sandbox,
                                .containers = calloc(most, sizeof(*pod->containers))};
    if (!pod->containers)
        return false;
    for (const struct record *record = first; record; record = record->sibling)
        add_container(&draft, record);

    /* With the cri source's strict mode, a pod between two runs of its container is listed too. */
    bool measured_by_runtime = draft.is_current && !*sandbox->job && if_measured(&sandbox->figures);
    if (pod->container_count == 0 && !measured_by_runtime) {
        free(pod->containers);
        return true;
    }
    model->pod_count++;
    merge_usage(&draft);
    merge_ephemeral_storage(&draft);
    return merge_volumes(&draft);
}

static bool add_pods(struct model *model, const struct sources *sources,
                     const struct snapshot *listing, bool is_current)
{
    const struct record *sandbox = NULL;
    map_foreach (&listing->records[RECORD_SANDBOX], sandbox) {
        if (!add_pod(model, (struct draft){sources, model->fs, listing, is_current}, sandbox))
            return false;
    }
    return true;
}

static int compare_pods(const void *left_pod, const void *right_pod)
{
    const struct record *left = ((const struct pod_summary *)left_pod)->sandbox;
    const struct record *right = ((const struct pod_summary *)right_pod)->sandbox;
    int order = strcmp(left->namespace_name, right->namespace_name);
    if (order == 0)
        order = strcmp(left->name, right->name);
    uint64_t left_start = left->figures.value[FIGURE_START_TIME];
    uint64_t right_start = right->figures.value[FIGURE_START_TIME];
    return order ? order : (left_start < right_start) - (left_start > right_start);
}

bool model_build(struct model *model, const struct sources *sources)
{
    model->usage = snapshot_figures(sources->kernel, RECORD_NODE, NODE_ID);
    model->system_containers = &sources->kernel->records[RECORD_SYSTEM];
    model->interfaces = snapshot_find(sources->kernel, RECORD_INTERFACE, NODE_ID);
    model->fs = snapshot_figures(sources->files, RECORD_NODE, NODE_ID);
    model->image_fs = snapshot_figures(sources->runtime, RECORD_IMAGE_FS, NODE_ID);
    model->container_fs = snapshot_figures(sources->runtime, RECORD_CONTAINER_FS, NODE_ID);

    size_t most = 1 + map_count(&sources->inventory->records[RECORD_SANDBOX]) +
                  map_count(&sources->kernel->records[RECORD_SANDBOX]);
    model->pods = calloc(most, sizeof(*model->pods));
    if (!model->pods ||
        !add_pods(model, sources, sources->inventory, sources->inventory_is_current) ||
        !add_pods(model, sources, sources->kernel, true))
        return false;
    qsort(model->pods, model->pod_count, sizeof(*model->pods), compare_pods);
    return true;
}

void model_clear(struct model *model)
{
    for (size_t i = 0; i < model->pod_count; i++) {
        free(model->pods[i].containers);
        free(model->pods[i].volumes);
    }
    free(model->pods);
    *model = (struct model){0};
}
