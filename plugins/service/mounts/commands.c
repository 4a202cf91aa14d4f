#include "commands.h"
#include "mounts.h"
#include "support/cli/claim.h"
#include "support/cli/names.h"
#include "support/cli/values.h"

#define OWNER_VALUE "USER[:GROUP]"
#define OWNER_HELP "who owns the volume's top folder; applied once"
#define MODE_HELP "that folder's permissions, such as 0750; applied once"

static const char *convert_path(const struct orlop_invocation *given, const char *typed)
{
    AUTO_FREE char *path = path_argument(typed);
    return path ? given->format(given, "%s", path) : NULL;
}

static const char *convert_owner(const struct orlop_invocation *given, const char *typed)
{
    AUTO_FREE char *owner = owner_argument(typed);
    return owner ? given->format(given, "%s", owner) : NULL;
}

static const char *convert_mode(const struct orlop_invocation *given, const char *typed)
{
    unsigned mode = 0;
    return mode_argument(typed, &mode) ? given->format(given, "%04o", mode) : NULL;
}

static const struct orlop_claim_option mount_option = {
    .size = sizeof(mount_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "mount",
    .value = "PATH",
    .help = "an empty or new folder to mount it on, now and after each boot",
    .annotation = ANNOTATION_MOUNT_PATH,
    .example = "orlop create data --size 1Gi --mount /srv/data",
    .convert = convert_path,
};

static const struct orlop_claim_option owner_option = {
    .size = sizeof(owner_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "owner",
    .value = OWNER_VALUE,
    .help = OWNER_HELP,
    .annotation = ANNOTATION_MOUNT_OWNER,
    .needs = "mount",
    .example = "orlop create db --size 2Gi --mount /srv/db --owner postgres",
    .convert = convert_owner,
};

static const struct orlop_claim_option mode_option = {
    .size = sizeof(mode_option),
    .flags = ORLOP_CLAIM_OPTION_CREATE,
    .name = "mode",
    .value = "OCTAL",
    .help = MODE_HELP,
    .annotation = ANNOTATION_MOUNT_MODE,
    .needs = "mount",
    .convert = convert_mode,
};

const struct orlop_claim_option *const mounts_options[] = {&mount_option, &owner_option,
                                                           &mode_option, NULL};

/* False on failure, having said why. */
static bool add_annotations(const struct invocation *call, json_t *annotations)
{
    for (const struct orlop_claim_option *const *option = mounts_options; *option; option++) {
        const char *typed =
            *option == &mount_option ? call->operands[1] : option_text(call, (*option)->name);
        const char *text = typed ? (*option)->convert(call->public, typed) : NULL;
        if (typed && !text)
            return false;
        if (text)
            json_object_set_new(annotations, (*option)->annotation, json_string(text));
    }
    return true;
}

static int32_t run_mount(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *annotations = json_pack("{s:s?}", ANNOTATION_MOUNT_READ_ONLY,
                                         option_given(call, "read-only") ? "true" : NULL);
    if (!add_annotations(call, annotations))
        return EXIT_FAILURE;
    json_auto_t *claim = claim_from_operand(call);
    if (!claim)
        return EXIT_FAILURE;

    /* Refuse to move the mount: something may expect its data at the present path. */
    const char *present = object_annotation(claim, ANNOTATION_MOUNT_PATH);
    if (present && !text_equal(present, json_text_of(annotations, ANNOTATION_MOUNT_PATH))) {
        fail("%s already has the mount path %s", object_name(claim), present);
        hint("to move it, first run \"orlop unmount %s\"", name_arguments(claim).text);
        return EXIT_FAILURE;
    }
    if (option_given(call, "read-only") &&
        (option_given(call, "owner") || option_given(call, "mode")))
        warning(
            "a read-only mount changes no file, so the owner and the mode wait for a writable one");
    if (object_is_deleting(claim)) {
        fail("%s is being deleted, and so is not mounted", object_name(claim));
        hint("to keep it, run \"orlop undelete %s\"", name_arguments(claim).text);
        return EXIT_FAILURE;
    }
    return claim_remount(call, claim, annotations, "ready");
}

static const struct orlop_command command_mount = {
    .size = sizeof(command_mount),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "mount",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM PATH [--read-only] [--owner USER[:GROUP]] [--mode OCTAL]",
    .summary = "Mount a volume on this host, now and after each boot",
    .example = "orlop mount data /srv/data",
    .options =
        (const struct orlop_option[]){
            {"read-only", NULL, "allow no writes through this mount"},
            {"owner", OWNER_VALUE, OWNER_HELP},
            {"mode", "OCTAL", MODE_HELP},
            {0},
        },
    .least_operands = 2,
    .most_operands = 2,
    .run = run_mount,
    .other_names = "attach",
};

static int32_t run_unmount(const struct orlop_invocation *given)
{
    struct invocation *call = invocation_enter(given);
    json_auto_t *claim = claim_from_operand(call);
    json_auto_t *annotations =
        json_pack("{s:n, s:n}", ANNOTATION_MOUNT_PATH, ANNOTATION_MOUNT_READ_ONLY);
    if (!claim)
        return EXIT_FAILURE;
    if (!object_annotation(claim, ANNOTATION_MOUNT_PATH))
        hint("%s has no mount path, so there was none to take away", object_name(claim));
    return claim_remount(call, claim, annotations, "unmounted");
}

static const struct orlop_command command_unmount = {
    .size = sizeof(command_unmount),
    .flags = ORLOP_COMMAND_WAITS,
    .name = "unmount",
    .group = GROUP_VOLUMES,
    .usage = "CLAIM",
    .summary = "Unmount a volume, and keep its data",
    .example = "orlop unmount data",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_unmount,
    .other_names = "detach",
};

const struct orlop_command *const mounts_commands[] = {&command_mount, &command_unmount, NULL};

static const struct orlop_view claim_view = {
    .size = sizeof(claim_view),
    .kind = KIND_CLAIM,
    .columns = (const struct orlop_column[]){{"MOUNT", ANNOTATION_MOUNT_PATH, "<none>",
                                              ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_WIDE},
                                             {0}},
    .lines =
        (const struct orlop_column[]){{"Mount path", ANNOTATION_MOUNT_PATH,
                                       .flags = ORLOP_COLUMN_ANNOTATION | ORLOP_COLUMN_HEADLINE},
                                      {0}},
};

const struct orlop_view *const mounts_views[] = {&claim_view, NULL};
