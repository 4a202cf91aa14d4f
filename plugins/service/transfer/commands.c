/* The commands. Each turns into the program orlop-transfer, so that neither the agent nor other
 * commands load libarchive and what that needs. */
#include "commands.h"

#include "protocol.h"
#include "support/base/helper.h"
#include "support/base/text.h"

#include <inttypes.h>

#define GROUP "Volumes"
#define MOST_WORDS 32

/* The program gets: COMMAND USAGE SOCKET NAMESPACE TIMEOUT OPERAND [OPTION VALUE]... */
static int32_t run(const struct orlop_invocation *call)
{
    AUTO_FREE char *program = helper_find(PROGRAM_NAME);
    const char *words[MOST_WORDS + 1] = {
        PROGRAM_NAME,     call->command->name,  call->command->usage,
        call->socket,     call->namespace_name, call->format(call, "%" PRId64, call->timeout),
        call->operands[0]};
    size_t count = 7;
    for (const struct orlop_pair *option = call->options; option->key; option++) {
        if (count + 2 > MOST_WORDS) {
            call->print(call, ORLOP_PRINT_ERROR, "give each option once");
            return ORLOP_EXIT_USAGE;
        }
        words[count++] = option->key;
        words[count++] = option->value;
    }
    if (program)
        execv(program, (char *const *)(uintptr_t)words);
    call->print(call, ORLOP_PRINT_ERROR, "cannot run %s: %s", text_or(program, PROGRAM_NAME),
                strerror(errno));
    call->print(call, ORLOP_PRINT_HINT, "it belongs beside the plugin's file: install orlop again");
    return ORLOP_EXIT_FAILURE;
}

static const struct orlop_command export_command = {
    .size = sizeof(export_command),
    .name = "export",
    .group = GROUP,
    .usage = "CLAIM|snapshot/NAME [-o FILE] [--no-snapshot]",
    .summary = "Write a volume's data and settings as a tar stream",
    .example = "orlop export db -o db.tar\n"
               "orlop export db | ssh other orlop import db --mount /srv/db",
    .options =
        (const struct orlop_option[]){
            {"output", "FILE", "where to write it (default: standard output)", 'o'},
            {"no-snapshot", NULL, "read the volume itself, which must be mounted nowhere"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "backup dump save send",
};

static const struct orlop_command import_command = {
    .size = sizeof(import_command),
    .name = "import",
    .group = GROUP,
    .usage = "NAME [-f FILE] [--class CLASS] [--size SIZE] [--mount PATH] [--replace]",
    .summary = "Make a volume from what export wrote",
    .example = "orlop import db -f db.tar --mount /srv/db",
    .options =
        (const struct orlop_option[]){
            {"filename", "FILE", "what to read (default: standard input)", 'f'},
            {"class", "CLASS", "its StorageClass (default: the one it had, or the default one)"},
            {"size", "SIZE", "how large it starts (default: as it was)"},
            {"mount", "PATH", "an empty or new folder to mount it on, now and after each boot"},
            {"replace", NULL, "take the place of the claim NAME, whose volume is retained"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "load receive restore",
};

static const struct orlop_command move_command = {
    .size = sizeof(move_command),
    .name = "move",
    .group = GROUP,
    .usage = "CLAIM [--class CLASS] [--size SIZE]",
    .summary = "Take a volume to another class or pool, or make it smaller",
    .example = "orlop move db --class fast\n"
               "orlop move scratch --size 1Gi",
    .options =
        (const struct orlop_option[]){
            {"class", "CLASS", "the StorageClass to take it to (default: its own)"},
            {"size", "SIZE", "its new size (default: as it is)"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
    .other_names = "migrate mv reduce resize shrink",
};

const struct orlop_command *const transfer_commands[] = {&export_command, &import_command,
                                                         &move_command, NULL};
