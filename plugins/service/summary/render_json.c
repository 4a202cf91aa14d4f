/* Writes the text directly: at 110 pods, a tree of JSON values would cost more than measuring. */
#include "model.h"
#include "support/time/clock.h"

#include <inttypes.h>

/* The interface whose figures also stand in `network` itself. */
#define DEFAULT_INTERFACE "eth0"

struct writer {
    struct buffer *out;
    bool brief;
    /* Nearly all times fall in the same second as the one before. */
    int64_t second;
    struct timestamp_text second_text;
};

static void put(struct writer *writer, const char *text)
{
    buffer_append(writer->out, text, strlen(text));
}

/* Begins a member, or without a key an element. */
static void put_key(struct writer *writer, const char *key)
{
    const struct buffer *out = writer->out;
    if (out->length > 0 && !strchr("{[", out->text[out->length - 1]))
        put(writer, ",");
    if (key) {
        put(writer, "\"");
        put(writer, key);
        put(writer, "\":");
    }
}

static void begin(struct writer *writer, const char *key, const char *bracket)
{
    put_key(writer, key);
    put(writer, bracket);
}

static void put_text(struct writer *writer, const char *key, const char *text)
{
    begin(writer, key, "\"");
    while (*text) {
        size_t plain = 0;
        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        buffer_append(writer->out, text, plain);
        text += plain;
        if (*text)
            buffer_printf(writer->out, "\\u%04x", (unsigned)*text++);
    }
    put(writer, "\"");
}

static void put_time(struct writer *writer, const char *key, const struct figures *figures,
                     enum figure figure)
{
    if (!figures_have(figures, figure))
        return;
    int64_t time = (int64_t)figures->value[figure];
    if (time / ORLOP_SECOND != writer->second) {
        writer->second = time / ORLOP_SECOND;
        writer->second_text = timestamp_format(time);
    }
    put_text(writer, key, writer->second_text.text);
}

static const char *key_of(enum figure figure)
{
    return strrchr(figure_name(figure), '.') + 1;
}

static bool has_any(const struct figures *figures, enum figure first, enum figure last)
{
    for (enum figure figure = first; figure <= last; figure++) {
        if (figures_have(figures, figure))
            return true;
    }
    return false;
}

static void put_numbers(struct writer *writer, const struct figures *figures, enum figure first,
                        enum figure last)
{
    for (enum figure figure = first; figure <= last; figure++) {
        if (!figures_have(figures, figure))
            continue;
        char digits[24] = "";
        char *start = &digits[sizeof(digits) - 1];
        uint64_t rest = figures->value[figure];
        do
            *--start = (char)('0' + rest % 10);
        while (rest /= 10);
        begin(writer, key_of(figure), start);
    }
}

static void put_pressure_line(struct writer *writer, const char *key, const struct figures *figures,
                              enum figure first)
{
    if (!figures_have(figures, first + PRESSURE_TOTAL))
        return;
    begin(writer, key, "{");
    put_numbers(writer, figures, first + PRESSURE_TOTAL, first + PRESSURE_TOTAL);
    for (enum figure average = first + PRESSURE_AVG10; average <= first + PRESSURE_AVG300;
         average++) {
        if (!figures_have(figures, average))
            continue;
        uint64_t hundredths = figures->value[average];
        begin(writer, key_of(average), hundredths ? "" : "0");
        if (hundredths)
            buffer_printf(writer->out, "%" PRIu64 ".%02" PRIu64, hundredths / 100,
                          hundredths % 100);
    }
    put(writer, "}");
}

static bool has_pressure(const struct figures *figures, enum figure first)
{
    return figures_have(figures, first) || figures_have(figures, first + PRESSURE_FULL);
}

static void put_pressure(struct writer *writer, const struct figures *figures, enum figure first)
{
    if (!has_pressure(figures, first))
        return;
    begin(writer, "psi", "{");
    put_pressure_line(writer, "full", figures, first + PRESSURE_FULL);
    put_pressure_line(writer, "some", figures, first);
    put(writer, "}");
}

/* Begins an object with a time and a run of figures, unless none of those is known. */
static bool begin_block(struct writer *writer, const char *key, const struct figures *figures,
                        enum figure time, enum figure first, enum figure last)
{
    if (!has_any(figures, first, last))
        return false;
    begin(writer, key, "{");
    put_time(writer, "time", figures, time);
    put_numbers(writer, figures, first, last);
    return true;
}

static void put_usage(struct writer *writer, const struct figures *usage)
{
    if (begin_block(writer, "cpu", usage, FIGURE_CPU_TIME, FIGURE_CPU_RATE, FIGURE_CPU_USAGE)) {
        put_pressure(writer, usage, FIGURE_CPU_PRESSURE);
        put(writer, "}");
    }
    if (begin_block(writer, "memory", usage, FIGURE_MEMORY_TIME, FIGURE_MEMORY_AVAILABLE,
                    FIGURE_MAJOR_PAGE_FAULTS)) {
        put_pressure(writer, usage, FIGURE_MEMORY_PRESSURE);
        put(writer, "}");
    }
    if (!writer->brief && has_pressure(usage, FIGURE_IO_PRESSURE)) {
        begin(writer, "io", "{");
        put_time(writer, "time", usage, FIGURE_CPU_TIME);
        put_pressure(writer, usage, FIGURE_IO_PRESSURE);
        put(writer, "}");
    }
    if (begin_block(writer, "swap", usage, FIGURE_MEMORY_TIME, FIGURE_SWAP_AVAILABLE,
                    FIGURE_SWAP_USAGE))
        put(writer, "}");
}

static bool begin_disk(struct writer *writer, const char *key, const struct figures *figures)
{
    return begin_block(writer, key, figures, FIGURE_FS_TIME, FIGURE_FS_AVAILABLE,
                       FIGURE_INODES_USED);
}

static void put_disk(struct writer *writer, const char *key, const struct figures *figures)
{
    if (!writer->brief && begin_disk(writer, key, figures))
        put(writer, "}");
}

static void put_interface(struct writer *writer, const struct record *interface)
{
    put_text(writer, "name", interface ? interface->name : "");
    put_numbers(writer, interface ? &interface->figures : NULL, FIGURE_RX_BYTES, FIGURE_TX_ERRORS);
}

static void put_network(struct writer *writer, const struct record *interfaces)
{
    if (writer->brief || !interfaces)
        return;
    begin(writer, "network", "{");
    put_time(writer, "time", &interfaces->figures, FIGURE_CPU_TIME);
    put_interface(writer, record_named(interfaces, DEFAULT_INTERFACE));
    begin(writer, "interfaces", "[");
    for (const struct record *interface = interfaces; interface; interface = interface->next) {
        begin(writer, NULL, "{");
        put_interface(writer, interface);
        put(writer, "}");
    }
    put(writer, "]}");
}

static void put_system_containers(struct writer *writer, const struct map *containers)
{
    if (map_count(containers) == 0)
        return;
    begin(writer, "systemContainers", "[");
    const struct record *container = NULL;
    map_foreach (containers, container) {
        begin(writer, NULL, "{");
        put_text(writer, "name", container->id);
        put_time(writer, "startTime", &container->figures, FIGURE_START_TIME);
        put_usage(writer, &container->figures);
        put(writer, "}");
    }
    put(writer, "]");
}

static void put_node(struct writer *writer, const struct model *model)
{
    begin(writer, "node", "{");
    put_text(writer, "nodeName", model->node_name);
    put_system_containers(writer, model->system_containers);
    put_time(writer, "startTime", model->usage, FIGURE_START_TIME);
    put_usage(writer, model->usage);
    put_network(writer, model->interfaces);
    put_disk(writer, "fs", model->fs);
    if (!writer->brief && has_any(model->image_fs, FIGURE_FS_AVAILABLE, FIGURE_INODES_USED)) {
        begin(writer, "runtime", "{");
        put_disk(writer, "imageFs", model->image_fs);
        put_disk(writer, "containerFs", model->container_fs);
        put(writer, "}");
    }
    if (!writer->brief &&
        begin_block(writer, "rlimit", model->usage, FIGURE_CPU_TIME, FIGURE_MAX_PID, FIGURE_TASKS))
        put(writer, "}");
    put(writer, "}");
}

static void put_containers(struct writer *writer, const struct pod_summary *pod)
{
    begin(writer, "containers", "[");
    for (size_t i = 0; i < pod->container_count; i++) {
        const struct container_summary *container = &pod->containers[i];
        begin(writer, NULL, "{");
        put_text(writer, "name", container->record->name);
        put_time(writer, "startTime", &container->record->figures, FIGURE_START_TIME);
        put_usage(writer, container->usage);
        put_disk(writer, "rootfs", container->rootfs);
        put_disk(writer, "logs", &container->logs);
        put(writer, "}");
    }
    put(writer, "]");
}

static void put_volumes(struct writer *writer, const struct pod_summary *pod)
{
    if (writer->brief || pod->volume_count == 0)
        return;
    begin(writer, "volume", "[");
    for (size_t i = 0; i < pod->volume_count; i++) {
        const struct volume_summary *volume = &pod->volumes[i];
        if (!begin_disk(writer, NULL, volume->figures))
            continue;
        put_text(writer, "name", volume->name);
        if (volume->claim) {
            begin(writer, "pvcRef", "{");
            put_text(writer, "name", volume->claim);
            put_text(writer, "namespace", pod->sandbox->namespace_name);
            put(writer, "}");
        }
        put(writer, "}");
    }
    put(writer, "]");
}

static void put_pod(struct writer *writer, const struct pod_summary *pod)
{
    begin(writer, NULL, "{");
    begin(writer, "podRef", "{");
    put_text(writer, "name", pod->sandbox->name);
    put_text(writer, "namespace", pod->sandbox->namespace_name);
    put_text(writer, "uid", pod->sandbox->uid);
    put(writer, "}");
    put_time(writer, "startTime", &pod->sandbox->figures, FIGURE_START_TIME);
    put_containers(writer, pod);
    put_usage(writer, &pod->usage);
    put_network(writer, pod->interfaces);
    put_volumes(writer, pod);
    put_disk(writer, "ephemeral-storage", &pod->ephemeral);
    if (!writer->brief && figures_have(&pod->usage, FIGURE_PROCESSES)) {
        begin(writer, "process_stats", "{");
        put_numbers(writer, &pod->usage, FIGURE_PROCESSES, FIGURE_PROCESSES);
        put(writer, "}");
    }
    put(writer, "}");
}

void render_json(struct buffer *out, const struct model *model, bool only_cpu_and_memory)
{
    struct writer writer = {.out = out, .brief = only_cpu_and_memory, .second = -1};
    put(&writer, "{");
    put_node(&writer, model);
    begin(&writer, "pods", "[");
    for (size_t i = 0; i < model->pod_count; i++)
        put_pod(&writer, &model->pods[i]);
    put(&writer, "]}\n");
}
