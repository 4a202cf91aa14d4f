#include "page.h"

/* A page token is this prefix and the last id of the page, so it stays valid while entries come and
 * go. */
#define TOKEN_PREFIX "after:"

bool page_begin(struct page *page, int32_t max_entries, const char *token, struct refusal *refusal)
{
    token = text_or(token, TOKEN_PREFIX);
    if (max_entries < 0)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "max_entries must not be negative");
    if (!text_starts(token, TOKEN_PREFIX))
        return refuse(refusal, GRPC_ABORTED,
                      "starting_token is not a next_token of this driver; start again without it");
    *page = (struct page){.after = token + strlen(TOKEN_PREFIX),
                          .most = max_entries ? (size_t)max_entries : SIZE_MAX};
    return true;
}

static const char *copy_text(struct page *page, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    page->failed |= text && !copy;
    return copy;
}

void page_add(struct page *page, struct page_entry entry)
{
    if (page->failed || strcmp(entry.id, page->after) <= 0)
        return;
    if (page->count == page->room) {
        page->room = 2 * page->room + 16;
        struct page_entry *entries = reallocarray(page->entries, page->room, sizeof(*entries));
        page->failed = !entries;
        if (!entries)
            return;
        page->entries = entries;
    }
    entry.id = copy_text(page, entry.id);
    entry.source_snapshot = copy_text(page, entry.source_snapshot);
    entry.source_volume = copy_text(page, entry.source_volume);
    page->entries[page->count++] = entry;
}

static void keep_first(struct page *page, size_t count)
{
    while (page->count > count) {
        const struct page_entry *entry = &page->entries[--page->count];
        free(wire_text(entry->id));
        free(wire_text(entry->source_snapshot));
        free(wire_text(entry->source_volume));
    }
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct page_entry *)left)->id, ((const struct page_entry *)right)->id);
}

bool page_finish(struct page *page, struct refusal *refusal)
{
    if (page->failed)
        return refuse(refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    if (page->count > 0)
        qsort(page->entries, page->count, sizeof(*page->entries), compare_entries);
    page->next_token = page->count > page->most
                           ? text_format(TOKEN_PREFIX "%s", page->entries[page->most - 1].id)
                           : strdup("");
    keep_first(page, page->most);
    return page->next_token || refuse(refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
}

void page_clear(struct page *page)
{
    keep_first(page, 0);
    free(page->entries);
    free(page->next_token);
    *page = (struct page){0};
}
