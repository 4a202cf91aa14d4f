/* One page of ListVolumes or ListSnapshots, in the order of the ids. */
#ifndef CSI_PAGE_H
#define CSI_PAGE_H

#include "rules.h"

/* A volume or a snapshot. */
struct page_entry {
    const char *id;
    uint64_t bytes;
    /* What it was made from, or NULLs. */
    const char *source_snapshot;
    const char *source_volume;
    /* When a snapshot was cut. */
    int64_t time;
};

struct page {
    const char *after;
    size_t most;
    struct page_entry *entries;
    size_t count;
    size_t room;
    bool failed;
    /* From page_finish(): empty on the last page. */
    char *next_token;
};

/* Takes the request's fields. `token` must outlive the page. */
bool page_begin(struct page *page, int32_t max_entries, const char *token, struct refusal *refusal);
/* Copies the entry, unless it belongs to an earlier page. */
void page_add(struct page *page, struct page_entry entry);
/* Sorts the entries, and drops those that belong to a later page. */
bool page_finish(struct page *page, struct refusal *refusal);
void page_clear(struct page *page);

#endif
