#include "programs/orlop/applying.h"
#include "support/cli/names.h"
#include "support/yaml/emit.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* As those of diff(1). */
enum {
    EXIT_SAME = 0,
    EXIT_DIFFERENT = 1,
    EXIT_TROUBLE = 2
};

/* Leaves what a manifest can say. Takes NULL. */
static void drop_bookkeeping(json_t *object)
{
    json_t *annotations = json_at(object, "metadata.annotations");
    object_drop_stored_fields(object);
    json_remove_at(object, "metadata.finalizers");
    json_object_del(annotations, ANNOTATION_LAST_APPLIED);
    if (json_object_size(annotations) == 0)
        json_remove_at(object, "metadata.annotations");
}

/* A file in memory that a child inherits, with the object as YAML, or empty for NULL. -1 on
 * failure. */
static int open_as_yaml(json_t *object)
{
    AUTO_CLOSE int fd = memfd_create("object", 0);
    AUTO_FREE char *text = object ? must(document_emit(object)) : NULL;
    for (char *rest = text; fd >= 0 && !text_empty(rest);) {
        AUTO_FREE char *line = printable(strsep(&rest, "\n"));
        if (dprintf(fd, "%s\n", line) < 0)
            return -1;
    }
    return fd < 0 ? -1 : TAKE_FD(fd);
}

/* Returns one of the statuses above. `stored` is NULL for a new object. */
static int print_difference(json_t *stored, json_t *applied)
{
    AUTO_CLOSE int before = open_as_yaml(stored);
    AUTO_CLOSE int after = open_as_yaml(applied);
    AUTO_FREE char *name = printable(object_arguments(applied).text);
    AUTO_FREE char *old_label = must(text_format("--label=%s (stored)", name));
    AUTO_FREE char *new_label = must(text_format("--label=%s (applied)", name));
    AUTO_FREE char *old_path = must(text_format("/proc/self/fd/%d", before));
    AUTO_FREE char *new_path = must(text_format("/proc/self/fd/%d", after));
    char program[] = "diff";
    char unified[] = "-u";
    char *const arguments[] = {program, unified, old_label, new_label, old_path, new_path, NULL};
    pid_t child = 0;
    int status = 0;
    if (before < 0 || after < 0 ||
        (errno = posix_spawnp(&child, program, NULL, NULL, arguments, environ)) != 0 ||
        waitpid(child, &status, 0) < 0) {
        fail("cannot run diff, which diffutils has: %m");
        return EXIT_TROUBLE;
    }
    return WIFEXITED(status) ? MIN(WEXITSTATUS(status), EXIT_TROUBLE) : EXIT_TROUBLE;
}

static int compare(struct client *client, json_t *applied)
{
    json_auto_t *stored = NULL;
    if (!client_find(client, json_text_of(applied, "kind"), object_namespace(applied),
                     object_name(applied), &stored))
        return EXIT_TROUBLE;
    drop_bookkeeping(stored);
    drop_bookkeeping(applied);
    return json_equal(stored, applied) ? EXIT_SAME : print_difference(stored, applied);
}

static int32_t run(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    AUTO_MANIFESTS struct manifests manifests = {0};
    json_auto_t *results = applying_read(call, &manifests) == EXIT_SUCCESS
                               ? applying_send(call, &manifests, true)
                               : NULL;
    int status = results ? EXIT_SAME : EXIT_TROUBLE;
    for (size_t i = 0; status != EXIT_TROUBLE && i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        int own = text_equal(json_text_of(result, "action"), "unchanged")
                      ? EXIT_SAME
                      : compare(&call->client, json_at(result, "object"));
        status = MAX(status, own);
    }
    return status;
}

const struct orlop_command command_diff = {
    .size = sizeof(command_diff),
    .name = "diff",
    .group = GROUP_OBJECTS,
    .usage = "-f FILE|FOLDER|-",
    .summary = "Show what apply would change; exits with 1 if anything, and 2 on failure",
    .example = "orlop diff -f claim.yaml",
    .options = (const struct orlop_option[]){OPTION_FILENAME, OPTION_RECURSIVE, {0}},
    .most_operands = ORLOP_ANY_NUMBER,
    .run = run,
    .other_names = "compare plan",
};
