#include "tools.h"

#include "support/base/text.h"

#include <sys/stat.h>

/* The kernel's fixed inode number for the IPC namespace that it boots with. */
#define HOST_IPC_NAMESPACE 0xEFFFFFFFU
/* The first setting has lvm make the device nodes that udev has not, so that it works without udev.
 * The second keeps errors out of the JSON report, where lvm puts them since 2.03.26. */
#define CONFIG "activation/verify_udev_operations=1 log/report_command_log=0"

/* What an operator may have set to fit lvm to a container. */
static const char *const inherited[] = {"LVM_SYSTEM_DIR", "DM_DISABLE_UDEV", "DM_DEV_DIR"};

/* udev says that it has finished through a semaphore in the host's IPC namespace. From any other,
 * lvm would wait for ever, and hold the group's lock meanwhile. */
static bool can_wait_for_udev(void)
{
    struct stat ipc;
    return stat("/proc/self/ns/ipc", &ipc) == 0 && ipc.st_ino == HOST_IPC_NAMESPACE;
}

/* udev's rules stay on even if lvm cannot wait for them. Turned off, they would have udev remove
 * the links of a volume that the host has activated, as soon as it grows. */
void lvm_begin(struct command *command, const char *verb)
{
    command_add_all(command, WORDS("lvm", verb, "--config"));
    command_add(command, can_wait_for_udev() ? CONFIG : CONFIG " activation/udev_sync=0");
}

static orlop_status run(struct orlop_call *call, const struct command *command, uint32_t flags,
                        struct orlop_program_result *result)
{
    if (command->broken)
        return orlop_fail(call, ORLOP_FINAL, "too many words for %s, or out of memory",
                          command->words[1]);
    if (geteuid() != 0)
        return orlop_fail(call, ORLOP_FINAL, "lvm volumes need root");
    orlop_status status = tool_require(call, WORDS("lvm"), "lvm2");
    if (status != ORLOP_OK)
        return status;

    struct orlop_pair environment[ARRAY_SIZE(inherited) + 2] = {{"LVM_SUPPRESS_FD_WARNINGS", "1"}};
    for (size_t i = 0, count = 1; i < ARRAY_SIZE(inherited); i++) {
        if (getenv(inherited[i]))
            environment[count++] = (struct orlop_pair){inherited[i], getenv(inherited[i])};
    }
    const struct orlop_program program = {.size = sizeof(program),
                                          .flags = flags,
                                          .argv = command->words,
                                          .environment = environment};
    *result = (struct orlop_program_result){.size = sizeof(*result)};
    return call->host->run(call, &program, result);
}

orlop_status lvm_change(struct orlop_call *call, const struct command *command)
{
    /* Ended at the wrong moment, lvm leaves a device suspended. */
    struct orlop_program_result result;
    return run(call, command, ORLOP_PROGRAM_UNINTERRUPTIBLE, &result) == ORLOP_OK ? ORLOP_OK
                                                                                  : ORLOP_UNCERTAIN;
}

orlop_status lvm_do(struct orlop_call *call, const char *const *words)
{
    struct command command = {0};
    lvm_begin(&command, words[0]);
    command_add_all(&command, words + 1);
    return lvm_change(call, &command);
}

orlop_status lvm_dmsetup(struct orlop_call *call, const char *const *words, const char **output)
{
    struct command command = {0};
    command_add_all(&command, WORDS("dmsetup", words[0], "--noudevsync"));
    command_add_all(&command, words + 1);
    struct orlop_program_result result;
    if (run(call, &command, ORLOP_PROGRAM_UNINTERRUPTIBLE, &result) != ORLOP_OK)
        return ORLOP_UNCERTAIN;
    if (output)
        *output = result.output;
    return ORLOP_OK;
}

orlop_status lvm_remove_mapping(struct orlop_call *call, const char *device)
{
    return lvm_dmsetup(call, WORDS("remove", "--verifyudev", device), NULL);
}

orlop_status lvm_report(struct orlop_call *call, const char *const *words, json_t **rows)
{
    struct command command = {0};
    lvm_begin(&command, words[0]);
    command_add_all(&command,
                    WORDS("--reportformat", "json", "--units", "b", "--nosuffix", "--binary"));
    command_add_all(&command, words + 1);
    struct orlop_program_result result;
    if (run(call, &command, ORLOP_PROGRAM_ANY_EXIT, &result) != ORLOP_OK)
        return ORLOP_TRANSIENT;
    if (result.exit_code != 0) {
        result.output = "";
        return orlop_fail(call, ORLOP_TRANSIENT, "%s failed: %s", words[0],
                          tool_said(call, &result));
    }
    /* {"report": [{"lv": [ROW...]}]}, where the inner key depends on the fields. */
    json_auto_t *output = json_parse(result.output);
    json_t *report = json_array_get(json_at(output, "report"), 0);
    json_t *found = json_object_iter_value(json_object_iter(report));
    if (!json_is_array(found))
        return orlop_fail(call, ORLOP_TRANSIENT, "%s printed no JSON report: %s", words[0],
                          tool_said(call, &result));
    *rows = json_incref(found);
    return ORLOP_OK;
}

json_t *row_named(json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (text_equal(row_text(json_array_get(rows, i), "lv_name"), name))
            return json_array_get(rows, i);
    }
    return NULL;
}

const char *row_text(json_t *row, const char *field)
{
    return text_or(json_text_of(row, field), "");
}

uint64_t row_number(json_t *row, const char *field)
{
    const char *text = row_text(row, field);
    return text[0] == '-' ? 0 : strtoull(text, NULL, 10);
}
