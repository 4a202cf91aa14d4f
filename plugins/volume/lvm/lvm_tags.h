/* All that the plugin knows of a volume is in its LVM tags, so the group alone is enough to recover
 * it. `tags` is a list as lvs prints it, with commas. */
#ifndef LVM_TAGS_H
#define LVM_TAGS_H

#include "support/base/util.h"

#define TAG_FORMAT "orlop.format="
#define FORMAT_VERSION "1"
/* It was never attached for more than mkfs, so it holds nobody's data. */
#define TAG_UNUSED "orlop.unused"
/* Its consumer sees the raw device. */
#define TAG_RAW "orlop.raw"
/* It is not finished: from this offset on, it may show what its extents held before. */
#define TAG_DIRTY "orlop.dirty="
/* It is, or serves the cut of, the snapshot of this name. */
#define TAG_SNAPSHOT "orlop.snapshot="
/* It is a snapshot whose copy is not complete. */
#define TAG_PARTIAL "orlop.partial"

/* Whether LVM accepts it as a tag. */
bool tag_is_valid(const char *tag);
bool tags_have(const char *tags, const char *tag);
/* What follows `prefix` in the first tag that has it, up to the end of the list; or NULL. */
const char *tags_after(const char *tags, const char *prefix);
/* The number that follows `prefix`. False if no tag starts so. */
bool tags_number(const char *tags, const char *prefix, uint64_t *number);

/* One of the tags that together hold a label, counted from 0. Allocated; "" past the last, and NULL
 * if memory ran out. */
char *tag_of_label(const char *label, unsigned index);
bool tags_have_label(const char *tags);
/* Allocated; "" if there is none, and NULL if memory ran out. */
char *label_of_tags(const char *tags);

#endif
