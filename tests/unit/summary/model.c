#include "service/summary/model.h"

#include "support/base/json.h"
#include "support/testing.h"

#define FIGURES(...) ((const struct orlop_figure[]){__VA_ARGS__, {0}})
#define CPU(value) FIGURES({"cpu.usageCoreNanoSeconds", (value)})
#define USED(bytes) FIGURES({"fs.usedBytes", (bytes)}, {"fs.inodesUsed", 1})
#define UNKNOWN (-1)

/* Each test has a process of its own. */
static struct snapshot inventory, kernel, runtime, files, volumes;
static const struct pod_claim *claims;
static bool runtime_is_away;

static void add(struct snapshot *snapshot, const char *id, const struct orlop_pair *labels,
                const struct orlop_figure *figures)
{
    const struct orlop_sample sample = {.size = sizeof(sample),
                                        .id = id,
                                        .time = ORLOP_SECOND,
                                        .labels = labels,
                                        .figures = figures};
    ck_assert(snapshot_add(snapshot, &sample));
}

static void add_sandbox(const char *name, const char *uid, const struct orlop_figure *figures)
{
    add(&inventory, uid, LABELS("sandbox", {"namespace", "ns"}, {"name", name}, {"uid", uid}),
        figures);
}

static void add_container(const char *uid, const char *id, const struct orlop_figure *figures)
{
    add(&inventory, id, LABELS("container", {"sandbox", uid}, {"name", id}), figures);
}

static const struct pod_claim *claims_of(UNUSED const void *data, UNUSED const char *uid)
{
    return claims;
}

static char *render(bool as_metrics)
{
    const struct sources sources = {&inventory, !runtime_is_away, &kernel,  &runtime,
                                    &files,     &volumes,         claims_of};
    CLEANUP(model_clear) struct model model = {.node_name = "node"};
    ck_assert(model_build(&model, &sources));
    struct buffer out = {0};
    (as_metrics ? render_metrics : render_json)(&out, &model, false);
    return buffer_take(&out);
}

/* NULL if there is none. */
static json_t *first_pod(void)
{
    AUTO_FREE char *text = render(false);
    json_auto_t *summary = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    ck_assert_msg(summary, "no JSON: %s", text);
    return json_incref(json_array_get(json_at(summary, "pods"), 0));
}

static int64_t pod_figure(const char *path)
{
    json_auto_t *pod = first_pod();
    ck_assert_ptr_nonnull(pod);
    return json_integer_at(pod, path, UNKNOWN);
}

static int64_t container_figure(const char *path)
{
    json_auto_t *pod = first_pod();
    return json_integer_at(json_array_get(json_at(pod, "containers"), 0), path, UNKNOWN);
}

START_TEST(nothing_known_is_nothing_said)
{
    AUTO_FREE char *text = render(false);
    ck_assert_str_eq(text, "{\"node\":{\"nodeName\":\"node\"},\"pods\":[]}\n");
    add_sandbox("web", "uid", NULL);
    ck_assert_ptr_null(first_pod());
    add_container("uid", "main", NULL);
    json_auto_t *pod = first_pod();
    AUTO_FREE char *printed = json_print(pod);
    ck_assert_str_eq(printed, "{\"podRef\":{\"name\":\"web\",\"namespace\":\"ns\",\"uid\":\"uid\"},"
                              "\"containers\":[{\"name\":\"main\"}]}");
}

START_TEST(strict_figures_come_before_cgroups_and_those_before_the_runtime)
{
    add_sandbox("web", "uid", NULL);
    add_container("uid", "main", NULL);
    add(&runtime, "main", LABELS("container"), CPU(1));
    ck_assert_int_eq(container_figure("cpu.usageCoreNanoSeconds"), 1);
    add(&kernel, "main", LABELS("container"), CPU(2));
    add(&kernel, "uid", LABELS("pod"), CPU(20));
    ck_assert_int_eq(container_figure("cpu.usageCoreNanoSeconds"), 2);
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), 20);
    add_container("uid", "main", CPU(3));
    add_sandbox("web", "uid", CPU(30));
    ck_assert_int_eq(container_figure("cpu.usageCoreNanoSeconds"), 3);
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), 30);

    runtime_is_away = true;
    ck_assert_int_eq(container_figure("cpu.usageCoreNanoSeconds"), 2);
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), 20);
    snapshot_clear(&kernel);
    ck_assert_ptr_null(first_pod());
}

START_TEST(a_pod_without_a_cgroup_is_the_sum_of_all_its_containers)
{
    add_sandbox("web", "uid", NULL);
    add_container("uid", "one", NULL);
    add_container("uid", "two", NULL);
    add(&runtime, "one", LABELS("container"), CPU(1));
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), UNKNOWN);
    add(&runtime, "two", LABELS("container"), CPU(2));
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), 3);
    add(&runtime, "two", LABELS("container"), CPU(INT64_MAX));
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), UNKNOWN);
}

START_TEST(ephemeral_storage_is_whole_or_left_out)
{
    add_sandbox("web", "uid", NULL);
    add_container("uid", "main", NULL);
    add(&files, NULL, LABELS("node"), FIGURES({"fs.capacityBytes", 9999}, {"fs.usedBytes", 5555}));
    add(&files, "uid", LABELS("podFiles"), USED(1));
    add(&files, "uid", LABELS("logs", {"name", "main"}), USED(2));
    add(&files, "uid", LABELS("logs", {"name", "crashed"}), USED(4));
    add(&files, "uid", LABELS("volume", {"name", "scratch"}, {"type", "ephemeral"}), USED(8));
    add(&files, "uid", LABELS("volume", {"name", "secret"}, {"type", "memory"}), USED(100));
    add(&files, "uid", LABELS("volume", {"name", "pv"}, {"type", "mounted"}), USED(200));
    ck_assert_int_eq(pod_figure("ephemeral-storage.usedBytes"), UNKNOWN);
    add(&runtime, "main", LABELS("container"), USED(16));
    ck_assert_int_eq(pod_figure("ephemeral-storage.usedBytes"), 31);
    ck_assert_int_eq(pod_figure("ephemeral-storage.inodesUsed"), 5);
    ck_assert_int_eq(pod_figure("ephemeral-storage.capacityBytes"), 9999);
    ck_assert_int_eq(container_figure("logs.usedBytes"), 2);
    ck_assert_int_eq(container_figure("logs.capacityBytes"), 9999);
}

static void check_volume(const char *name, int64_t used)
{
    json_auto_t *pod = first_pod();
    json_t *volume = json_array_get(json_at(pod, "volume"), 0);
    ck_assert_pstr_eq(json_text_at(volume, "name"), name);
    ck_assert_pstr_eq(json_text_at(volume, "pvcRef.name"), "claim");
    ck_assert_pstr_eq(json_text_at(volume, "pvcRef.namespace"), "ns");
    ck_assert_int_eq(json_integer_at(volume, "usedBytes", UNKNOWN), used);
}

START_TEST(a_claimed_volume_has_its_claim_and_the_pods_name_for_it)
{
    add_sandbox("web", "uid", NULL);
    add_container("uid", "main", NULL);
    add(&files, "uid", LABELS("volume", {"name", "pv"}, {"type", "mounted"}, {"handle", "id"}),
        NULL);
    add(&volumes, "id", LABELS("volume", {"namespace", "ns"}, {"name", "claim"}), USED(7));
    check_volume("pv", 7);
    claims = &(struct pod_claim){.name = "data", .claim = "claim", .volume = "pv"};
    check_volume("data", 7);
}

START_TEST(a_jobs_pod_needs_no_runtime)
{
    runtime_is_away = true;
    add(&kernel, "uid",
        LABELS("sandbox", {"namespace", "ns"}, {"name", "dump-1"}, {"uid", "uid"}, {"job", "dump"}),
        CPU(5));
    ck_assert_ptr_null(first_pod());
    add(&kernel, "uid/main", LABELS("container", {"sandbox", "uid"}, {"name", "main"}), CPU(4));
    ck_assert_int_eq(pod_figure("cpu.usageCoreNanoSeconds"), 5);
    add(&volumes, "other", LABELS("volume", {"namespace", "other"}, {"name", "claim"}), USED(1));
    add(&volumes, "id", LABELS("volume", {"namespace", "ns"}, {"name", "claim"}), USED(7));
    claims = &(struct pod_claim){.name = "data", .claim = "claim"};
    check_volume("data", 7);
}

START_TEST(hostile_names_and_numbers_break_neither_form)
{
    add_sandbox("a\"\\\n\x01\xff{", "uid", NULL);
    add_container("uid", "main",
                  FIGURES({"memory.workingSetBytes", 1}, {"memory.rssBytes", UINT64_MAX},
                          {"cpu.usageCoreNanoSeconds", 1500000001}, {"no.such.figure", 1}));
    json_auto_t *pod = first_pod();
    ck_assert_str_eq(json_text_at(pod, "podRef.name"), "a\"\\\n\x01?{");
    ck_assert_int_eq(container_figure("memory.rssBytes"), UNKNOWN);
    AUTO_FREE char *metrics = render(true);
    ck_assert_contains(metrics, "\ncontainer_cpu_usage_seconds_total{container=\"main\","
                                "namespace=\"ns\",pod=\"a\\\"\\\\\\n\x01?{\"} 1.500000001 1000\n");
}

START_TEST(a_recreated_pod_has_one_series)
{
    add_sandbox("web", "old", FIGURES({"startTime", 1}, {"memory.workingSetBytes", 11}));
    add_sandbox("web", "new", FIGURES({"startTime", 2}, {"memory.workingSetBytes", 22}));
    AUTO_FREE char *metrics = render(true);
    ck_assert_contains(metrics, "{namespace=\"ns\",pod=\"web\"} 22 ");
    ck_assert_ptr_null(strstr(metrics, "} 11 "));
}

TEST_SUITE("model", nothing_known_is_nothing_said,
           strict_figures_come_before_cgroups_and_those_before_the_runtime,
           a_pod_without_a_cgroup_is_the_sum_of_all_its_containers,
           ephemeral_storage_is_whole_or_left_out,
           a_claimed_volume_has_its_claim_and_the_pods_name_for_it, a_jobs_pod_needs_no_runtime,
           hostile_names_and_numbers_break_neither_form, a_recreated_pod_has_one_series)
