#include "support/yaml/documents.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/base/utf8.h"
#include "support/yaml/scalar.h"

#include <stdarg.h>
#include <yaml.h>

#define MOST_KEY_BYTES 512
#define MOST_TAG_DIRECTIVES 1000
#define MERGE_KEY "<<"
#define JSON_BLANKS " \t\n"
#define NO_BREAK_SPACE "\u00a0"

/* An origin is filed under the address of its container, and its key or index there. */
struct origin_key {
    char text[32 + MOST_KEY_BYTES];
};

struct origin_entry {
    unsigned line;
    char spelling[];
};

struct reader {
    struct documents *documents;
    struct document_problem *problem;
    const char *text;
    /* The line that is being read, from 1. */
    unsigned line;
    /* In JSON, what follows the last token that was passed. */
    const char *rest;
    yaml_parser_t parser;
    /* The one that is being looked at. */
    yaml_event_t event;
    /* For each anchor of this document, an array that holds its value. */
    json_t *anchors;
    size_t values;
    size_t bytes;
    unsigned depth;
};

static struct origin_key member_key(const json_t *object, const char *key)
{
    struct origin_key result;
    snprintf(result.text, sizeof(result.text), "%p.%s", (const void *)object, key);
    return result;
}

static struct origin_key item_key(const json_t *array, size_t index)
{
    struct origin_key result;
    snprintf(result.text, sizeof(result.text), "%p[%zu", (const void *)array, index);
    return result;
}

static struct origin find_origin(const struct documents *documents, const char *key)
{
    const struct origin_entry *entry = map_get(&documents->origins, key);
    if (!entry)
        return (struct origin){0};
    return (struct origin){entry->line, entry->spelling[0] ? entry->spelling : NULL};
}

struct origin documents_member(const struct documents *documents, const json_t *object,
                               const char *key)
{
    if (!json_object_get(object, key))
        return (struct origin){0};
    return find_origin(documents, member_key(object, key).text);
}

struct origin documents_item(const struct documents *documents, const json_t *array, size_t index)
{
    if (!json_array_get(array, index))
        return (struct origin){0};
    return find_origin(documents, item_key(array, index).text);
}

/* Fills `problem`, and returns false. */
ORLOP_PRINTF(3, 4)
static bool document_refuse(struct document_problem *problem, unsigned line, const char *format,
                            ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof(problem->text), format, arguments);
    va_end(arguments);
    problem->line = line;
    return false;
}

#define REFUSE(reader, ...) document_refuse((reader)->problem, (reader)->line, __VA_ARGS__)

static bool file_origin(struct reader *reader, const char *filed, struct origin origin)
{
    const char *spelling = text_or(origin.spelling, "");
    struct origin_entry *entry = malloc(sizeof(*entry) + strlen(spelling) + 1);
    if (entry) {
        entry->line = origin.line;
        memcpy(entry->spelling, spelling, strlen(spelling) + 1);
    }
    /* Drop any stale entry: a freed container may have had the same address. */
    free(map_remove(&reader->documents->origins, filed));
    if (entry && map_put(&reader->documents->origins, filed, entry))
        return true;
    free(entry);
    return REFUSE(reader, "out of memory");
}

/* Adds a value to an object, or with no key to an array. */
static bool insert(struct reader *reader, json_t *container, const char *key, json_t *value,
                   struct origin origin)
{
    struct origin_key filed =
        key ? member_key(container, key) : item_key(container, json_array_size(container));
    if (!file_origin(reader, filed.text, origin))
        return false;
    return (key ? json_object_set(container, key, value) : json_array_append(container, value)) ==
               0 ||
           REFUSE(reader, "out of memory");
}

/* Counts one more value, at the present depth, against the limits. */
static bool admit(struct reader *reader, size_t bytes)
{
    reader->bytes += bytes;
    if (reader->depth >= DOCUMENTS_MOST_DEPTH)
        return REFUSE(reader, "values are nested more than %d deep", DOCUMENTS_MOST_DEPTH);
    if (++reader->values > DOCUMENTS_MOST_VALUES || reader->bytes > DOCUMENTS_MOST_BYTES)
        return REFUSE(reader,
                      "with its aliases expanded, the file holds more than %d values or %d MiB: "
                      "split it",
                      DOCUMENTS_MOST_VALUES, (int)(DOCUMENTS_MOST_BYTES / MIB));
    return true;
}

static const char *line_start(const char *text, unsigned line)
{
    for (; line > 1 && *text; text++)
        line -= *text == '\n';
    return text;
}

static const char *likely_fix(const struct reader *reader, unsigned line)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *start = line_start(reader->text, line);
    const char *before = line_start(reader->text, line - 1);
    size_t both = (size_t)(start - before) + strcspn(start, "\n");
    if (start[strspn(start, " -")] == '\t')
        return "this line is indented with a tab; use spaces";
    if (text_starts(start, "```"))
        return "remove the ``` lines that were copied with the text";
    if (memmem(before, both, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "this line or the one before holds a no-break space; use plain spaces";
    if (text_starts(reader->text, "//"))
        return "the first line starts with //, but a comment starts with #";
    if (text_starts(before + strspn(before, " "), "//") ||
        text_starts(start + strspn(start, " "), "//"))
        return "a comment starts with #, not //";
    if (text_ends(parser->context, "an alias") || text_ends(parser->problem, "start any token"))
        return "put quotes around a value that starts with *, @, % or `";
    if (text_ends(parser->context, "quoted scalar"))
        return "check its quotes and backslashes";
    if (text_starts(parser->problem, "mapping values"))
        return "check the indentation here and the colon on the line before, and put quotes "
               "around a value that holds \": \"";
    if (text_ends(parser->context, "simple key"))
        return "a key needs a colon and a space after it";
    if (parser->context && strstr(parser->context, "flow"))
        return "check the commas and brackets";
    return "check the indentation";
}

static bool advance(struct reader *reader)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event)) {
        reader->line = (unsigned)reader->event.start_mark.line + 1;
        return true;
    }
    if (parser->error == YAML_READER_ERROR)
        return document_refuse(reader->problem, text_line_at(reader->text, parser->problem_offset),
                               "%s: save the file as plain text in UTF-8", parser->problem);
    if (!parser->problem)
        return document_refuse(reader->problem, 0, "out of memory");
    /* libyaml notices an open quote or a missing colon late, so report where that began. */
    bool earlier =
        text_ends(parser->context, "quoted scalar") || text_ends(parser->context, "simple key");
    unsigned line = (unsigned)(earlier ? parser->context_mark : parser->problem_mark).line + 1;
    return document_refuse(reader->problem, line, "%s: %s", parser->problem,
                           likely_fix(reader, line));
}

static bool insert_copy(struct reader *reader, json_t *container, const char *key, json_t *value,
                        struct origin origin)
{
    size_t bytes = json_string_length(value) + strlen(text_or(origin.spelling, ""));
    if (!admit(reader, bytes + strlen(text_or(key, ""))))
        return false;
    json_auto_t *copy = json_is_object(value)  ? json_object()
                        : json_is_array(value) ? json_array()
                                               : json_copy(value);
    if (!insert(reader, container, key, copy, origin))
        return false;

    bool copied = true;
    const char *name = NULL;
    json_t *child = NULL;
    size_t index = 0;
    reader->depth++;
    json_object_foreach (value, name, child)
        copied = copied && insert_copy(reader, copy, name, child,
                                       documents_member(reader->documents, value, name));
    json_array_foreach (value, index, child)
        copied = copied && insert_copy(reader, copy, NULL, child,
                                       documents_item(reader->documents, value, index));
    reader->depth--;
    return copied;
}

static bool read_alias(struct reader *reader, json_t *container, const char *key, unsigned line)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_t *holder = json_object_get(reader->anchors, name);
    if (!holder)
        return REFUSE(reader,
                      "*%.60s refers to no earlier &%.60s: define it, or put the value in quotes",
                      name, name);
    struct origin origin = {line, documents_item(reader->documents, holder, 0).spelling};
    return insert_copy(reader, container, key, json_array_get(holder, 0), origin);
}

/* Keys that the object has already, and those of an earlier source, win. */
static bool merge(struct reader *reader, json_t *object, json_t *source, unsigned line)
{
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;
    if (!json_is_object(source) && !json_is_array(source))
        return document_refuse(reader->problem, line,
                               "<< takes a mapping, such as *name, or a list of them");
    json_array_foreach (source, index, value) {
        if (!merge(reader, object, value, line))
            return false;
    }
    json_object_foreach (source, key, value) {
        if (json_object_get(object, key))
            continue;
        if (!admit(reader, strlen(key)) ||
            !insert(reader, object, key, value, documents_member(reader->documents, source, key)))
            return false;
    }
    return true;
}

static bool read_value(struct reader *reader, json_t *container, const char *key, unsigned line);

static const char *scalar_text(struct reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) == reader->event.data.scalar.length)
        return text;
    REFUSE(reader, "text cannot hold a NUL character");
    return NULL;
}

static bool read_member(struct reader *reader, json_t *object, json_t *merges)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return REFUSE(reader, "a key must be text: if this is a template, render it first");
    const char *text = scalar_text(reader);
    if (!text)
        return false;
    char key[MOST_KEY_BYTES + 1];
    if (snprintf(key, sizeof(key), "%s", text) > MOST_KEY_BYTES)
        return REFUSE(reader, "a key is longer than %d bytes", MOST_KEY_BYTES);
    if (json_object_get(object, key))
        return REFUSE(reader,
                      "\"%.80s\" is given twice, first on line %u: remove one, or put a line of "
                      "--- between two documents",
                      key, documents_member(reader->documents, object, key).line);
    bool merging = reader->event.data.scalar.plain_implicit && text_equal(key, MERGE_KEY);
    unsigned line = reader->line;
    reader->bytes += strlen(key);
    return advance(reader) &&
           read_value(reader, merging ? merges : object, merging ? NULL : key, line);
}

static bool read_mapping(struct reader *reader, json_t *object)
{
    json_auto_t *merges = json_array();
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return json_array_size(merges) == 0 ||
                   merge(reader, object, merges, documents_item(reader->documents, merges, 0).line);
        if (!read_member(reader, object, merges))
            break;
    }
    return false;
}

static bool read_sequence(struct reader *reader, json_t *array)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!read_value(reader, array, NULL, reader->line))
            break;
    }
    return false;
}

static bool remember(struct reader *reader, const char *anchor, json_t *value, struct origin origin)
{
    json_auto_t *holder = json_array();
    return insert(reader, holder, NULL, value, origin) &&
           (json_object_set(reader->anchors, anchor, holder) == 0 ||
            REFUSE(reader, "out of memory"));
}

static bool read_scalar(struct reader *reader, json_t *container, const char *key, unsigned line)
{
    const char *text = scalar_text(reader);
    const char *tag = (const char *)reader->event.data.scalar.tag;
    const char *anchor = (const char *)reader->event.data.scalar.anchor;
    if (!text || !admit(reader, strlen(text)))
        return false;
    bool is_text = text_equal(tag, YAML_STR_TAG) || text_equal(tag, YAML_TIMESTAMP_TAG);
    if (tag && !is_text && !text_equal(tag, YAML_INT_TAG) && !text_equal(tag, YAML_BOOL_TAG) &&
        !text_equal(tag, YAML_FLOAT_TAG) && !text_equal(tag, YAML_NULL_TAG))
        return REFUSE(reader, "the tag %.60s is not understood: put the value in quotes", tag);

    bool bare = tag ? !is_text : reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    json_auto_t *value = bare ? scalar_resolve(text) : json_string(text);
    struct origin origin = {line, json_is_number(value) || json_is_boolean(value) ? text : NULL};
    return insert(reader, container, key, value, origin) &&
           (!anchor || remember(reader, anchor, value, origin));
}

/* Reads the value that starts at the present event into a container. */
static bool read_value(struct reader *reader, json_t *container, const char *key, unsigned line)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, container, key, line);
    if (reader->event.type == YAML_SCALAR_EVENT)
        return read_scalar(reader, container, key, line);

    bool mapping = reader->event.type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *name = mapping ? reader->event.data.mapping_start.anchor
                                      : reader->event.data.sequence_start.anchor;
    /* The tag is unused, but counts against the limits: a %TAG directive can make it long. */
    const yaml_char_t *tag =
        mapping ? reader->event.data.mapping_start.tag : reader->event.data.sequence_start.tag;
    AUTO_FREE char *anchor = NULL;
    if (!text_replace(&anchor, (const char *)name))
        return REFUSE(reader, "out of memory");
    json_auto_t *value = mapping ? json_object() : json_array();
    struct origin origin = {line, NULL};
    if (!admit(reader, tag ? strlen((const char *)tag) : 0) ||
        !insert(reader, container, key, value, origin))
        return false;
    reader->depth++;
    bool read = mapping ? read_mapping(reader, value) : read_sequence(reader, value);
    reader->depth--;
    /* Register the anchor only now, so that a value cannot contain itself. */
    return read && (!anchor || remember(reader, anchor, value, origin));
}

static bool read_stream(struct reader *reader)
{
    json_t *list = reader->documents->list;
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        json_object_clear(reader->anchors);
        if (!advance(reader) || !read_value(reader, list, NULL, reader->line))
            break;
        size_t last = json_array_size(list) - 1;
        if (json_is_null(json_array_get(list, last)))
            json_array_remove(list, last);
    }
    return false;
}

static bool refuse_size(struct document_problem *problem)
{
    return document_refuse(problem, 0, "the file is larger than %d MiB: split it",
                           (int)(DOCUMENTS_MOST_BYTES / MIB));
}

/* libyaml takes quadratic time over %TAG directives, before it gives any event. */
static bool has_too_many_directives(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '%' && text_starts(text, "%TAG");
    return count > MOST_TAG_DIRECTIVES;
}

static bool read_yaml(struct reader *reader)
{
    if (has_too_many_directives(reader->text))
        return document_refuse(reader->problem, 0,
                               "the file says %%TAG more than %d times: split it",
                               MOST_TAG_DIRECTIVES);
    json_auto_t *anchors = json_object();
    if (!anchors || !yaml_parser_initialize(&reader->parser))
        return document_refuse(reader->problem, 0, "out of memory");
    reader->anchors = anchors;
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)reader->text,
                                 strlen(reader->text));
    yaml_parser_set_encoding(&reader->parser, YAML_UTF8_ENCODING);
    bool read = read_stream(reader);
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    return read;
}

/* Passes the next key, scalar or opening bracket of valid JSON, and returns where it starts. */
static const char *pass_token(struct reader *reader)
{
    const char *start = reader->rest;
    for (size_t gap = strspn(start, JSON_BLANKS ",:]}"); gap > 0; gap--)
        reader->line += *start++ == '\n';
    json_error_t end = {.position = 1};
    if (*start != '{' && *start != '[') {
        json_auto_t *token = json_parse_as(start, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
        if (!token)
            return NULL;
    }
    reader->rest = start + end.position;
    return start;
}

/* jansson keeps no lines, but it keeps members in their order. So this walks a value and its text
 * side by side, to file the origins and check the limits. */
static bool trace_json(struct reader *reader, json_t *value, const char *key, const char *filed)
{
    const char *start = pass_token(reader);
    unsigned line = reader->line;
    if (key && strlen(key) > MOST_KEY_BYTES)
        return REFUSE(reader, "a key is longer than %d bytes", MOST_KEY_BYTES);
    if (start && key)
        start = pass_token(reader);
    bool bare = json_is_number(value) || json_is_boolean(value);
    AUTO_FREE char *spelling =
        start ? strndup(start, bare ? (size_t)(reader->rest - start) : 0) : NULL;
    if (!spelling)
        return REFUSE(reader, "out of memory");

    bool traced = admit(reader, 0) && file_origin(reader, filed, (struct origin){line, spelling});
    const char *name = NULL;
    json_t *child = NULL;
    size_t index = 0;
    reader->depth++;
    json_object_foreach (value, name, child)
        traced = traced && trace_json(reader, child, name, member_key(value, name).text);
    json_array_foreach (value, index, child)
        traced = traced && trace_json(reader, child, NULL, item_key(value, index).text);
    reader->depth--;
    return traced;
}

/* Objects or arrays that follow each other, as jq prints them. */
static bool read_json(struct reader *reader)
{
    /* jansson would build them all before they could be counted. An empty one counts twice here. */
    if (json_extent(reader->text).values > (size_t)2 * DOCUMENTS_MOST_VALUES)
        return false;
    json_t *list = reader->documents->list;
    reader->rest = reader->text;
    for (const char *at = reader->text; at[strspn(at, JSON_BLANKS)];) {
        json_error_t error;
        json_t *value = json_parse_as(at, JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &error);
        at += error.position;
        if (!value)
            return document_refuse(reader->problem,
                                   text_line_at(reader->text, (size_t)(at - reader->text)),
                                   "%s: check the JSON here", error.text);
        struct origin_key filed = item_key(list, json_array_size(list));
        if (json_array_append_new(list, value) != 0)
            return REFUSE(reader, "out of memory");
        if (!trace_json(reader, value, NULL, filed.text))
            return false;
    }
    return true;
}

/* Leaves `documents` empty if it fails. */
static bool read_as(bool (*format)(struct reader *), struct documents *documents, const char *text,
                    struct document_problem *problem)
{
    struct reader reader = {documents, problem, text, .line = 1};
    documents->list = json_array();
    bool read = documents->list ? format(&reader) : document_refuse(problem, 0, "out of memory");
    if (!read)
        documents_clear(documents);
    return read;
}

bool documents_parse(struct documents *documents, const char *bytes, size_t length,
                     struct document_problem *problem)
{
    documents_clear(documents);
    if (length > DOCUMENTS_MOST_BYTES)
        return refuse_size(problem);
    struct utf8_problem undecoded;
    AUTO_FREE char *text = utf8_from_file(bytes, length, &undecoded);
    if (!text)
        return document_refuse(problem, undecoded.line, "%s", undecoded.text);

    /* JSON first, since libyaml refuses some of it, such as an escaped surrogate pair. */
    struct document_problem in_json = {0};
    if (read_as(read_json, documents, text, &in_json) ||
        read_as(read_yaml, documents, text, problem))
        return true;
    /* The parser that read further has found the real mistake. */
    if (problem->line > 0 && in_json.line > problem->line)
        *problem = in_json;
    return false;
}

bool documents_read(struct documents *documents, int fd, struct document_problem *problem)
{
    size_t length = 0;
    AUTO_FREE char *bytes = file_read_fd(fd, DOCUMENTS_MOST_BYTES, &length);
    if (bytes)
        return documents_parse(documents, bytes, length, problem);
    return errno == EFBIG ? refuse_size(problem) : document_refuse(problem, 0, "%m");
}

void documents_clear(struct documents *documents)
{
    json_decref(TAKE(documents->list));
    map_clear(&documents->origins, free);
}
