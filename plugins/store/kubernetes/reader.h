/* Parses what the API server sends one object at a time, so that a long list costs no more memory
 * than its largest item. */
#ifndef KUBERNETES_READER_H
#define KUBERNETES_READER_H

#include "support/base/text.h"
#include "support/kube/object.h"

/* `item` is borrowed, and may be changed. Returning false stops the reading. */
typedef bool reader_item_fn(void *data, json_t *item);

struct reader {
    /* How deep the items lie: READER_STREAM or READER_LIST. */
    unsigned item_depth;
    reader_item_fn *take;
    void *data;

    struct buffer item;
    /* All of a list but its items. */
    struct buffer envelope;
    unsigned depth;
    bool in_items;
    bool in_string;
    bool escaped;
};

enum {
    /* Objects, one after another. */
    READER_STREAM = 0,
    /* An object with an array of objects in it. */
    READER_LIST = 2
};

/* False if the text is malformed, an item is too large, or `take` said so. */
bool reader_feed(struct reader *reader, const char *bytes, size_t length);
/* After a whole list: a new value, the list with no items. Otherwise NULL. */
json_t *reader_envelope(struct reader *reader);
/* Readies it for other text. */
void reader_reset(struct reader *reader);

/* A new value or NULL. It changes the text. */
json_t *reader_parse(struct buffer *text);
/* Gives an object its kind, which a list's items lack, and drops its bulky managedFields. False if
 * it is no object with a name, or memory ran out. */
bool reader_complete(json_t *object, const struct orlop_kind *kind);

#endif
