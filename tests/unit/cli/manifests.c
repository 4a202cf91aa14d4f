#include "programs/orlop/manifests.h"
#include "capture.h"
#include "support/base/file.h"
#include "support/kube/object.h"

/* Five lines. */
#define CLAIM "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: a\nspec:\n"
/* Eight lines. */
#define CONTAINER                                                                                  \
    "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\nspec:\n  template:\n    spec:\n"        \
    "      containers:\n      - name: a\n"

static void read_text(struct manifests *manifests, const char *text)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    ck_assert(file_write_all(fd, text, strlen(text)) && lseek(fd, 0, SEEK_SET) == 0 &&
              dup2(fd, STDIN_FILENO) >= 0);
    manifests_clear(manifests);
    capture_begin();
    use_no_agent();
    manifests_read(manifests, "-", false);
}

static void expect_mistake(const char *text, const char *message)
{
    AUTO_MANIFESTS struct manifests manifests = {0};
    read_text(&manifests, text);
    expect_printed(message);
    ck_assert_uint_eq(manifests.mistakes, 1);
}

START_TEST(a_mistake_gets_its_line_its_cause_and_a_fix)
{
    expect_mistake(CLAIM "  resources:\n    requests:\n      storage: 10GB\n",
                   "<stdin>:8: spec.resources.requests.storage: \"10GB\" is not a size: did you "
                   "mean 10Gi?");
    expect_mistake(CLAIM "  resources: {requests: {storage: 512m}}\n", "did you mean 512Mi?");
    expect_mistake(CLAIM "  storageClass: b\n",
                   ":6: spec.storageClass: unknown field: did you mean storageClassName?");
    expect_mistake(CLAIM "storageClassName: b\n", "did you mean spec.storageClassName?");
    expect_mistake(CLAIM "  accessModes: ReadWriteOnce\n", ":6: spec.accessModes: expected a list");
    expect_mistake(CLAIM "  resources:\n    requests:\n      storage:1Gi\n",
                   "space after the colon");
    expect_mistake(CONTAINER "        comand: [a]\n",
                   ":9: spec.template.spec.containers[0].comand: unknown field: did you mean "
                   "command?");
    expect_mistake(CONTAINER "        resources: {limits: {cpu: 500m, memory: 64m}}\n", "64Mi");
    expect_mistake(CONTAINER "        args:\n        - echo a: b\n", ":10: ");
    expect_mistake(CONTAINER "  backoffLimit: many\n", "expected a whole number");
    expect_mistake(CONTAINER "  suspend: 1\n", "expected true or false");
    expect_mistake("apiVersion: v1\nkind: PersistentVolumeClam\n",
                   ":2: kind: \"PersistentVolumeClam\" is unknown: did you mean "
                   "PersistentVolumeClaim?");
    expect_mistake("kind: CronJob\napiVersion: batch/v1beta1\n", ":2: apiVersion: a CronJob has");
    expect_mistake("apiVersion: batch/v1\nkind: Job\nmetadata:\n  anotations:\n",
                   ":4: metadata.anotations: unknown field");
    expect_mistake("kind: Job\napiversion: batch/v1\n", "did you mean apiVersion?");
    expect_mistake("apiVersion: batch/v1\nkind: Job\n", "needs a metadata.name");
    expect_mistake("apiVersion: batch/v1\nkind: “CronJob”\n", "one word in ASCII letters");
    expect_mistake("just some words\n", "no Kubernetes object");
}
END_TEST

START_TEST(quoted_and_bare_values_read_alike)
{
    AUTO_MANIFESTS struct manifests manifests = {0};
    read_text(&manifests, CONTAINER "        args: [5, 1.10, no]\n  backoffLimit: '3'\n"
                                    "  suspend: \"true\"\n---\n"
                                    "apiVersion: v1\nkind: PersistentVolumeClaim\n"
                                    "metadata: {name: 007, annotations: {mode: 0750}}\n"
                                    "spec: {resources: {requests: {storage: 1e9}}}\n");
    ck_assert_uint_eq(manifests.mistakes, 0);
    AUTO_FREE char *job = json_print(json_at(manifests.items[0].object, "spec"));
    ck_assert_contains(job, "[\"5\",\"1.10\",\"no\"]}]}},\"backoffLimit\":3,\"suspend\":true}");
    json_t *claim = manifests.items[1].object;
    ck_assert_str_eq(object_name(claim), "007");
    ck_assert_str_eq(object_annotation(claim, "mode"), "0750");
    ck_assert_uint_eq(object_bytes(claim, CLAIM_REQUEST), 1000000000);
}
END_TEST

START_TEST(lists_are_opened_and_foreign_kinds_skipped)
{
    AUTO_MANIFESTS struct manifests manifests = {0};
    read_text(&manifests, "apiVersion: v1\nkind: List\nitems:\n"
                          "- {apiVersion: v1, kind: Pod, metadata: {name: p}}\n"
                          "- {apiVersion: batch.example.com/v1, kind: Job, metadata: {name: j}}\n"
                          "- apiVersion: v1\n  kind: PersistentVolumeList\n"
                          "  items: [{metadata: {name: v}}]\n");
    expect_printed("warning: <stdin>:4: pod/p: skipped");
    ck_assert(manifests.mistakes == 0 && manifests.skipped == 2 && manifests.count == 1);
    ck_assert_str_eq(json_text_of(manifests.items[0].object, "kind"), KIND_VOLUME);
}
END_TEST

START_TEST(a_refusal_points_at_the_field_that_it_names)
{
    AUTO_MANIFESTS struct manifests manifests = {0};
    read_text(&manifests, CLAIM "  accessModes: [ReadWriteMany]\n  storageClassName: gold\n");
    manifest_fail(manifests.items, "spec.accessModes: not supported");
    expect_printed("<stdin>:6: persistentvolumeclaim/a: spec.accessModes");
    manifest_fail(manifests.items, "there is no class \"gold\"");
    expect_printed("<stdin>:7: ");
    manifest_fail(manifests.items, "the pool is full");
    expect_printed("<stdin>:1: ");
}
END_TEST

TEST_SUITE("cli_manifests", a_mistake_gets_its_line_its_cause_and_a_fix,
           quoted_and_bare_values_read_alike, lists_are_opened_and_foreign_kinds_skipped,
           a_refusal_points_at_the_field_that_it_names)
