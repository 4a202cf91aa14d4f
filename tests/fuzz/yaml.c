/* The input is a YAML or JSON file, in any encoding. */
#include "fuzz.h"

#include "support/yaml/documents.h"
#include "support/yaml/emit.h"

#include <iconv.h>

/* Beyond this many values, what aliases expand to is too slow to read again, and may be too large.
 */
#define MOST_TO_REREAD 2000

/* Returns how many values there are in and below this one. */
static size_t check_value(const struct documents *documents, json_t *value, struct origin origin,
                          int depth)
{
    bool is_constant = json_is_null(value) || json_is_boolean(value);
    REQUIRE(depth <= DOCUMENTS_MOST_DEPTH && origin.line > 0);
    REQUIRE(is_constant || value->refcount == 1);
    REQUIRE((origin.spelling != NULL) == (json_is_number(value) || json_is_boolean(value)));

    size_t count = 1;
    const char *key = NULL;
    json_t *child = NULL;
    size_t index = 0;
    json_object_foreach (value, key, child)
        count += check_value(documents, child, documents_member(documents, value, key), depth + 1);
    json_array_foreach (value, index, child)
        count += check_value(documents, child, documents_item(documents, value, index), depth + 1);
    return count;
}

static void require_reads_as(const char *text, json_t *expected)
{
    AUTO_DOCUMENTS struct documents again = {0};
    struct document_problem problem;
    REQUIRE(text && documents_parse(&again, text, strlen(text), &problem));
    REQUIRE(json_array_size(again.list) == 1 &&
            json_equal(json_array_get(again.list, 0), expected));
}

static void check_round_trips(json_t *document, struct dice *dice)
{
    static const size_t styles[] = {JSON_COMPACT, JSON_INDENT(2), JSON_ENSURE_ASCII,
                                    JSON_ESCAPE_SLASH};
    AUTO_FREE char *yaml = document_emit(document);
    require_reads_as(yaml, document);
    if (!json_is_object(document))
        return;
    AUTO_FREE char *json = json_dumps(document, styles[roll(dice, ARRAY_SIZE(styles))]);
    require_reads_as(json, document);
}

/* Another editor's file, with a byte order mark and perhaps CRLF, gives the same values or the
 * same problem. */
static void check_saved_otherwise(const char *text, json_t *list,
                                  const struct document_problem *expected, struct dice *dice)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    /* They stay open, since closing one unloads its module. */
    static iconv_t converters[ARRAY_SIZE(encodings)];
    int64_t choice = roll(dice, ARRAY_SIZE(encodings));
    if (!converters[choice])
        converters[choice] = iconv_open(encodings[choice], "UTF-8");
    REQUIRE(converters[choice] != (iconv_t)-1);

    AUTO_BUFFER struct buffer marked = {0};
    bool crlf = roll(dice, 2) && !strchr(text, '\r');
    buffer_printf(&marked, "\ufeff");
    for (; *text; text++) {
        buffer_append(&marked, "\r", crlf && *text == '\n');
        buffer_append(&marked, text, 1);
    }
    size_t left = marked.length;
    size_t room = 4 * left;
    AUTO_FREE char *saved = malloc(room);
    char *in = marked.text;
    char *out = saved;
    if (iconv(converters[choice], &in, &left, &out, &room) == (size_t)-1)
        return;

    AUTO_DOCUMENTS struct documents again = {0};
    struct document_problem problem;
    if (documents_parse(&again, saved, (size_t)(out - saved), &problem))
        REQUIRE(json_equal(again.list, list));
    else
        REQUIRE(!list && problem.line == expected->line &&
                text_equal(problem.text, expected->text));
}

static bool is_limit(const struct document_problem *problem)
{
    return text_starts(problem->text, "values are nested") ||
           text_starts(problem->text, "a key is longer");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_for(data, size);
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem = {0};
    bool parsed = documents_parse(&documents, (const char *)data, size, &problem);
    REQUIRE(parsed || (problem.text[0] && problem.line > 0 && !documents.list));

    size_t count = 0;
    size_t index = 0;
    json_t *document = NULL;
    json_array_foreach (documents.list, index, document) {
        count +=
            check_value(&documents, document, documents_item(&documents, documents.list, index), 1);
        REQUIRE(count <= DOCUMENTS_MOST_VALUES);
        if (count > MOST_TO_REREAD)
            return 0;
        check_round_trips(document, &dice);
    }

    AUTO_FREE char *text = input_text(data, size);
    if (strlen(text) < size)
        return 0;
    check_saved_otherwise(text, documents.list, &problem, &dice);
    /* An object in JSON means what it means to a JSON parser. */
    json_auto_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (json_is_object(json) && !is_limit(&problem))
        require_reads_as(text, json);
    return 0;
}
