#include "support/block/tool.h"

#include <sys/syscall.h>

#define LONGEST_QUOTE 400

void command_add(struct command *command, const char *word)
{
    if (word && command->count + 1 < ARRAY_SIZE(command->words))
        command->words[command->count++] = word;
    else
        command->broken = true;
}

void command_add_all(struct command *command, const char *const *words)
{
    for (; *words; words++)
        command_add(command, *words);
}

orlop_status command_run(struct orlop_call *call, const struct command *command, uint32_t flags,
                         struct orlop_program_result *result)
{
    if (command->broken)
        return orlop_fail(call, ORLOP_FINAL, "too many options for %s, or out of memory",
                          command->words[0]);
    return tool_run(call, command->words, flags, result);
}

orlop_status tool_run(struct orlop_call *call, const char *const *words, uint32_t flags,
                      struct orlop_program_result *result)
{
    const struct orlop_program program = {.size = sizeof(program), .flags = flags, .argv = words};
    if (result)
        *result = (struct orlop_program_result){.size = sizeof(*result)};
    return call->host->run(call, &program, result);
}

const char *tool_said(struct orlop_call *call, const struct orlop_program_result *result)
{
    char *text = orlop_format(call, "%s %s", result->output, result->errors);
    if (!text)
        return "";
    size_t length = 0;
    for (const char *next = text; *next; next++) {
        if (!strchr(" \t\r\n", *next))
            text[length++] = *next;
        else if (length > 0 && text[length - 1] != ' ')
            text[length++] = ' ';
    }
    if (length > 0 && text[length - 1] == ' ')
        length--;
    text[length] = '\0';
    /* Keep the end of the output, where a program says what went wrong. */
    return text + length - MIN(length, LONGEST_QUOTE);
}

bool tool_prints(struct orlop_call *call, const char *const *words, const char *text)
{
    struct orlop_program_result result;
    return tool_run(call, words, ORLOP_PROGRAM_ANY_EXIT, &result) == ORLOP_OK &&
           (strstr(result.output, text) || strstr(result.errors, text));
}

orlop_status tool_require(struct orlop_call *call, const char *const *programs, const char *package)
{
    for (; *programs; programs++) {
        if (!call->host->find_program(call, *programs))
            return orlop_fail(call, ORLOP_FINAL, "%s is missing: install the package %s", *programs,
                              package);
    }
    return ORLOP_OK;
}

orlop_status tool_require_filesystem(struct orlop_call *call, const char *type,
                                     const char *const *programs, const char *package)
{
    orlop_status status = tool_require(call, programs, package);
    if (status != ORLOP_OK)
        return status;
    /* Unlike a look at /proc/filesystems this loads the module. Other errors prove nothing. */
    const unsigned close_on_exec = 1;
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, close_on_exec);
    if (context < 0 && errno == ENODEV)
        return orlop_fail(call, ORLOP_FINAL,
                          "this kernel cannot mount %s: install its module, or use another fsType",
                          type);
    return ORLOP_OK;
}

void tool_report(struct orlop_call *call, orlop_status status, int32_t severity, const char *fine)
{
    if (status != ORLOP_OK)
        call->host->finding(call, severity, call->host->error(call), NULL);
    else if (fine)
        call->host->finding(call, ORLOP_FINDING_OK, fine, NULL);
}
