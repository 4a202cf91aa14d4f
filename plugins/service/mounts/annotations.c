#include "mounts.h"
#include "support/base/file.h"

#include <ctype.h>
#include <stdarg.h>

/* Adds a line. Returns false. */
ORLOP_PRINTF(2, 3)
static bool complain(struct complaint *complaint, const char *format, ...)
{
    size_t length = strlen(complaint->text);
    if (length > 0 && length + 1 < sizeof(complaint->text))
        complaint->text[length++] = '\n';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->text + length, sizeof(complaint->text) - length, format, arguments);
    va_end(arguments);
    return false;
}

/* Returns what follows the number, or NULL. */
static const char *read_number(const char *text, int base, uint32_t most, uint32_t *number)
{
    char *end = NULL;
    unsigned long long value = isdigit((unsigned char)*text) ? strtoull(text, &end, base) : 0;
    *number = (uint32_t)value;
    return value <= most ? end : NULL;
}

static bool read_owner(const char *text, struct orlop_consumer *consumer)
{
    if (*text != ':') {
        text = read_number(text, 10, UINT32_MAX - 1, &consumer->owner);
        consumer->flags |= ORLOP_CONSUMER_SET_OWNER;
    }
    if (text && *text == ':') {
        text = read_number(text + 1, 10, UINT32_MAX - 1, &consumer->group);
        consumer->flags |= ORLOP_CONSUMER_SET_GROUP;
    }
    return text && !*text;
}

bool path_is_mountable(const char *path, struct complaint *complaint)
{
    static const char *const kernel_folders[] = {"/proc", "/sys", "/dev"};
    if (!path_is_clean(path) || text_equal(path, "/"))
        return complain(complaint,
                        ANNOTATION_MOUNT_PATH
                        " must be an absolute path below /, with no \"..\" and "
                        "no / at its end, not \"%.200s\"",
                        path);
    for (size_t i = 0; i < ARRAY_SIZE(kernel_folders); i++) {
        if (path_within(path, kernel_folders[i]) && !path_within(path, "/dev/shm"))
            return complain(complaint,
                            "cannot mount at %.200s: %s is the kernel's; use another path", path,
                            kernel_folders[i]);
    }
    return true;
}

bool annotations_read(json_t *claim, struct orlop_consumer *consumer, struct complaint *complaint)
{
    const char *path = text_or(object_annotation(claim, ANNOTATION_MOUNT_PATH), NULL);
    const char *read_only = text_or(object_annotation(claim, ANNOTATION_MOUNT_READ_ONLY), "false");
    const char *owner = object_annotation(claim, ANNOTATION_MOUNT_OWNER);
    const char *mode = object_annotation(claim, ANNOTATION_MOUNT_MODE);
    bool raw = text_equal(json_text_at(claim, "spec.volumeMode"), "Block");
    /* The alias tells the agent that this is the mount which that annotation asks for. */
    *consumer = (struct orlop_consumer){.size = sizeof(*consumer),
                                        .flags = ORLOP_CONSUMER_PERSISTENT | ORLOP_CONSUMER_GUARDED,
                                        .path = path,
                                        .name = "host",
                                        .alias = ANNOTATION_MOUNT_PATH};
    complaint->text[0] = '\0';
    if (path)
        path_is_mountable(path, complaint);
    if (text_equal(read_only, "true"))
        consumer->flags |= ORLOP_CONSUMER_READ_ONLY;
    else if (!text_equal(read_only, "false"))
        complain(complaint,
                 ANNOTATION_MOUNT_READ_ONLY " must be \"true\" or \"false\", not \"%.40s\"",
                 read_only);
    if (!text_empty(owner) && !read_owner(owner, consumer))
        complain(complaint,
                 ANNOTATION_MOUNT_OWNER " must be UID or UID:GID in numbers (see the id "
                                        "command), not \"%.80s\"",
                 owner);
    if (!text_empty(mode) && !text_equal(read_number(mode, 8, 07777, &consumer->mode), ""))
        complain(complaint, ANNOTATION_MOUNT_MODE " must be octal, such as \"0750\", not \"%.40s\"",
                 mode);
    consumer->flags |= text_empty(mode) ? 0U : ORLOP_CONSUMER_SET_MODE;
    /* A read-only mount does not keep a device from being written. */
    if (raw && path &&
        (consumer->flags & ~(uint32_t)(ORLOP_CONSUMER_PERSISTENT | ORLOP_CONSUMER_GUARDED)))
        complain(complaint, "a raw device takes no owner or mode, and cannot be read-only: "
                            "remove those annotations");
    return !complaint->text[0];
}
