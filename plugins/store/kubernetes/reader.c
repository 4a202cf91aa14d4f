#include "reader.h"

/* etcd holds no object above 1.5 MiB, but JSON's escapes can make it several times that. */
#define LARGEST_ITEM (16 * MIB)
#define LARGEST_KEPT_BUFFER (16 * KIB)
/* Only managedFields can go deeper, and nothing here reads them. */
#define DEEPEST_VALUE 100

/* Follows strings and nesting through one byte. False for a bracket that closes nothing. */
static bool step(struct reader *reader, char byte)
{
    if (reader->escaped) {
        reader->escaped = false;
    } else if (reader->in_string) {
        reader->escaped = byte == '\\';
        reader->in_string = byte != '"';
    } else if (byte == '"') {
        reader->in_string = true;
    } else if (byte == '{' || byte == '[') {
        reader->in_items |= byte == '[' && reader->depth == 1;
        reader->depth++;
    } else if (byte == '}' || byte == ']') {
        if (reader->depth-- == 0)
            return false;
        reader->in_items &= reader->depth > 1;
    }
    return true;
}

/* Empties the objects and arrays at the greatest depth. */
static void prune(char *text)
{
    struct reader place = {0};
    for (char *at = text; *at; at++) {
        bool was_within = place.depth >= DEEPEST_VALUE;
        if (!step(&place, *at))
            return;
        if (was_within && place.depth >= DEEPEST_VALUE)
            *at = ' ';
    }
}

json_t *reader_parse(struct buffer *text)
{
    if (!text->text || text->failed)
        return NULL;
    /* A tenant can put a NUL in a string. C cannot hold it, and it must not stop a listing. */
    for (char *at = text->text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (text_starts(at, "\\u0000"))
            memcpy(at, (char[]){'\\', 'u', 'f', 'f', 'f', 'd'}, 6);
    }
    /* Nor must nesting that is too deep for jansson stop a listing. */
    prune(text->text);
    return json_loadb(text->text, text->length, 0, NULL);
}

bool reader_complete(json_t *object, const struct orlop_kind *kind)
{
    json_remove_at(object, "metadata.managedFields");
    return object_name(object) && json_put_at(object, "kind", json_string(kind->name)) &&
           json_put_at(object, "apiVersion", json_string(kind->api_version));
}

static bool finish_item(struct reader *reader)
{
    json_auto_t *item = reader_parse(&reader->item);
    if (reader->item.capacity > LARGEST_KEPT_BUFFER)
        buffer_clear(&reader->item);
    reader->item.length = 0;
    return item && reader->take(reader->data, item);
}

static bool in_item(const struct reader *reader)
{
    return reader->depth > reader->item_depth &&
           (reader->item_depth == READER_STREAM || reader->in_items);
}

bool reader_feed(struct reader *reader, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t start = at;
        bool was_in_item = in_item(reader);
        bool among_items = reader->item_depth == READER_STREAM || reader->in_items;
        do {
            if (!step(reader, bytes[at++]))
                return false;
        } while (at < length && in_item(reader));

        if (was_in_item || at - start > 1 || in_item(reader)) {
            buffer_append(&reader->item, bytes + start, at - start);
            if (!in_item(reader) && !finish_item(reader))
                return false;
        } else if (reader->item_depth == READER_LIST && !(among_items && reader->in_items)) {
            buffer_append(&reader->envelope, bytes + start, 1);
        } else if (!strchr(", \t\r\n", bytes[start])) {
            return false;
        }
        if (reader->item.length + reader->envelope.length > LARGEST_ITEM)
            return false;
    }
    return true;
}

json_t *reader_envelope(struct reader *reader)
{
    json_auto_t *list = reader_parse(&reader->envelope);
    bool whole = text_ends(text_or(json_text_of(list, "kind"), ""), "List") &&
                 json_object_get(list, "items") && object_version(list);
    return whole ? json_incref(list) : NULL;
}

void reader_reset(struct reader *reader)
{
    buffer_clear(&reader->item);
    buffer_clear(&reader->envelope);
    *reader = (struct reader){reader->item_depth, reader->take, reader->data};
}
