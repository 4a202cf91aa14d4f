#include "lvm_tags.h"

#include "support/base/text.h"

#include <ctype.h>

#define TAG_LABEL_START "orlop.label."
#define TAG_LABEL TAG_LABEL_START "%u="
#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+.-/=:"
#define LONGEST_TAG 1024
/* Each byte may become "#XX". */
#define LABEL_BYTES_PER_TAG 320

bool tag_is_valid(const char *tag)
{
    return !text_empty(tag) && tag[0] != '-' && strlen(tag) <= LONGEST_TAG &&
           strspn(tag, PLAIN) == strlen(tag);
}

static const char *next_tag(const char *tag)
{
    const char *comma = strchr(tag, ',');
    return comma ? comma + 1 : NULL;
}

const char *tags_after(const char *tags, const char *prefix)
{
    for (; tags; tags = next_tag(tags)) {
        if (text_starts(tags, prefix))
            return tags + strlen(prefix);
    }
    return NULL;
}

bool tags_have(const char *tags, const char *tag)
{
    for (; tags; tags = next_tag(tags)) {
        if (text_starts(tags, tag) && strcspn(tags, ",") == strlen(tag))
            return true;
    }
    return false;
}

bool tags_number(const char *tags, const char *prefix, uint64_t *number)
{
    const char *value = tags_after(tags, prefix);
    if (value)
        *number = strtoull(value, NULL, 10);
    return value;
}

char *tag_of_label(const char *label, unsigned index)
{
    size_t from = (size_t)index * LABEL_BYTES_PER_TAG;
    if (!label || from >= strlen(label))
        return strdup("");
    AUTO_BUFFER struct buffer tag = {0};
    buffer_printf(&tag, TAG_LABEL, index);
    for (size_t i = from; label[i] && i < from + LABEL_BYTES_PER_TAG; i++)
        buffer_printf(&tag, strchr(PLAIN, label[i]) ? "%c" : "#%02x", (unsigned char)label[i]);
    return buffer_take(&tag);
}

bool tags_have_label(const char *tags)
{
    return tags_after(tags, TAG_LABEL_START);
}

char *label_of_tags(const char *tags)
{
    AUTO_BUFFER struct buffer label = {0};
    for (unsigned index = 0;; index++) {
        char prefix[32];
        snprintf(prefix, sizeof(prefix), TAG_LABEL, index);
        const char *at = tags_after(tags, prefix);
        if (!at)
            return label.failed ? NULL : strdup(buffer_text(&label));
        while (*at && *at != ',') {
            char byte = *at++;
            if (byte == '#' && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
                byte = (char)strtoul((const char[]){at[0], at[1], '\0'}, NULL, 16);
                at += 2;
            }
            buffer_append(&label, &byte, 1);
        }
    }
}
