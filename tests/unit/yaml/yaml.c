#include "support/base/text.h"
#include "support/testing.h"
#include "support/yaml/documents.h"
#include "support/yaml/emit.h"

#include <uchar.h>

static void expect_bytes(const void *bytes, size_t length, const char *json)
{
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem = {0};
    bool parsed = documents_parse(&documents, bytes, length, &problem);
    ck_assert_msg(parsed, "%s: line %u: %s", json, problem.line, problem.text);
    AUTO_FREE char *actual = json_print(documents.list);
    ck_assert_str_eq(actual, json);
}

static void expect(const char *text, const char *json)
{
    expect_bytes(text, strlen(text), json);
}

static void expect_bytes_refused(const void *bytes, size_t length, unsigned line, const char *part)
{
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem = {0};
    ck_assert_msg(!documents_parse(&documents, bytes, length, &problem), "no \"%s\"", part);
    ck_assert_msg(strstr(problem.text, part), "\"%s\" lacks \"%s\"", problem.text, part);
    ck_assert_uint_eq(problem.line, line);
}

static void expect_refusal(const char *text, unsigned line, const char *part)
{
    expect_bytes_refused(text, strlen(text), line, part);
}

START_TEST(every_way_to_save_a_file_reads_alike)
{
    static const char clean[] = "[{\"a\":\"é😀\\n\",\"b\":[1]}]";
    expect("a: |\n  é😀\nb:\n- 1\n", clean);
    expect("\xef\xbb\xbf"
           "a: |\r\n  é😀\r\nb:\r\n- 1",
           clean);
    expect("a: |\r  é😀\rb:\t[1]\r", clean);
    expect("# note\n---\n---\n\xef\xbb\xbf"
           "a: \"é😀\\n\" # note\nb: [1]\n...\n---\n",
           clean);
    expect("\t{\n\t\"a\":\"\\u00e9\\ud83d\\ude00\\n\",\n\t\"b\":[1]\n}\n", clean);

    char16_t wide[] = u"\ufeffa: |\r\n  é😀\r\nb: [1]\r\n";
    static const char32_t wider[] = U"\ufeffa: |\n  é😀\nb: [1]\n";
    expect_bytes(wider, sizeof(wider) - 4, clean);
    for (int order = 0; order < 2; order++) {
        expect_bytes(wide, sizeof(wide) - 2, clean);
        expect_bytes_refused(wide + 1, sizeof(wide) - 4, 1, "UTF-16 with no byte order mark");
        expect_bytes_refused(wide, sizeof(wide) - 3, 4, "that the byte order mark announces");
        for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
            wide[i] = __builtin_bswap16(wide[i]);
    }
}
END_TEST

START_TEST(a_file_may_hold_any_number_of_documents)
{
    expect("", "[]");
    expect("# nothing\n---\n", "[]");
    expect("a: 1\n---\nb: 2\n", "[{\"a\":1},{\"b\":2}]");
    expect("{\"a\": \"}\"}\n{\"b\": 2}{}", "[{\"a\":\"}\"},{\"b\":2},{}]");
    expect("{a: '\"'}\n---\n{b: 2}", "[{\"a\":\"\\\"\"},{\"b\":2}]");
}
END_TEST

START_TEST(bare_words_mean_what_they_do_to_kubectl)
{
    expect("[yes, Off, ~, 0750, 0o17, 0x10, 1_000, -3, 1.5, 1e3]",
           "[[true,false,null,488,15,16,1000,-3,1.5,1000.0]]");
    expect("['1', !!str 2, !!int '3', 1Gi, 2026-01-02, 1.2.3, +, ., 1e999]",
           "[[\"1\",\"2\",3,\"1Gi\",\"2026-01-02\",\"1.2.3\",\"+\",\".\",\"1e999\"]]");
    expect("[0o 7, 0o-7]", "[[\"0o 7\",\"0o-7\"]]");
}
END_TEST

START_TEST(aliases_and_merge_keys_expand)
{
    expect("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 3, <<: [*a, *b]}\nd: {<<: *a, x: 4}",
           "[{\"a\":{\"x\":1,\"z\":1},\"b\":{\"x\":2,\"w\":2},\"c\":{\"z\":3,\"x\":1,\"w\":2},"
           "\"d\":{\"x\":4,\"z\":1}}]");
    expect("'<<': 1", "[{\"<<\":1}]");
}
END_TEST

START_TEST(values_know_their_line_and_spelling)
{
    static const char text[] = "---\n---\nbase: &base\r\n  mode: &mode 0750\ncopy:\n  <<: *base\n"
                               "  list:\n  - text\n  - *mode\nsame: *base\n";
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem;
    ck_assert(documents_parse(&documents, text, strlen(text), &problem));
    json_t *root = json_array_get(documents.list, 0);
    json_t *copy = json_at(root, "copy");
    json_t *list = json_at(copy, "list");
    ck_assert_uint_eq(documents_item(&documents, documents.list, 0).line, 3);
    ck_assert_uint_eq(documents_member(&documents, root, "copy").line, 5);
    ck_assert_uint_eq(documents_member(&documents, copy, "mode").line, 4);
    ck_assert_str_eq(documents_member(&documents, copy, "mode").spelling, "0750");
    ck_assert_uint_eq(documents_member(&documents, copy, "absent").line, 0);
    ck_assert_ptr_null(documents_item(&documents, list, 0).spelling);
    ck_assert_uint_eq(documents_item(&documents, list, 1).line, 9);
    ck_assert_str_eq(documents_item(&documents, list, 1).spelling, "0750");
    ck_assert_ptr_ne(json_at(root, "same"), json_at(root, "base"));
}
END_TEST

START_TEST(so_do_values_in_json)
{
    static const char text[] =
        "[]\n\n{\"a]\": {},\r\n\t\"b\"\n: 1.10,\"c\": [\"\\\"\",\n[],\ntrue]}";
    AUTO_DOCUMENTS struct documents documents = {0};
    struct document_problem problem;
    ck_assert(documents_parse(&documents, text, strlen(text), &problem));
    json_t *root = json_array_get(documents.list, 1);
    json_t *list = json_at(root, "c");
    ck_assert_uint_eq(documents_item(&documents, documents.list, 1).line, 3);
    ck_assert_uint_eq(documents_member(&documents, root, "b").line, 4);
    ck_assert_str_eq(documents_member(&documents, root, "b").spelling, "1.10");
    ck_assert_ptr_null(documents_item(&documents, list, 0).spelling);
    ck_assert_uint_eq(documents_item(&documents, list, 2).line, 7);
    ck_assert_str_eq(documents_item(&documents, list, 2).spelling, "true");
}
END_TEST

START_TEST(a_mistake_gets_its_line_and_a_fix)
{
    expect_refusal("a: 1\nb: 2\na: 3\n", 3, "\"a\" is given twice, first on line 1");
    expect_refusal("{}\n{\"a\": 1,\n \"a\": 1}", 3, "duplicate object key");
    expect_refusal("{\"a\": \"\\ud83d\\ude00\",\n\"b\": 1\n\"c\": 2}", 3, "'}' expected");
    expect_refusal("{\"a\": 1,\n \"a\": 1}", 2, "given twice, first on line 1");
    expect_refusal("a:\n\tb: 1\n", 2, "indented with a tab");
    expect_refusal("a:\n  b: 1\n\tc: 1\n", 3, "indented with a tab");
    expect_refusal("a: 1\nschedule: */5 * * * *\n", 2, "put quotes");
    expect_refusal("```yaml\na: 1\n```\n", 1, "remove the ``` lines");
    expect_refusal("a:\u00a01\nb: 2\n", 2, "no-break space");
    expect_refusal("{\n  // note\n  \"a\": 1\n}", 3, "starts with #");
    expect_refusal("// note\n{\n  \"a\": 1\n}", 3, "the first line starts with //");
    expect_refusal("schedule: @daily\n", 1, "put quotes");
    expect_refusal("a: 1\nb: \"open\nc: 2\n", 2, "check its quotes");
    expect_refusal("a: 1\nb:2\nc: 3\n", 2, "a colon and a space");
    expect_refusal("{\"a\": \"x\"\n\"b\": 2}", 2, "commas");
    expect_refusal("a: 1\nb: caf\xe9\n", 2, "UTF-8");
    expect_refusal("a: {{ .Values.size }}\n", 1, "template");
    expect_refusal("a: !Ref b\n", 1, "!Ref");
    expect_refusal("a: \"x\\0y\"\n", 1, "NUL");
    expect_refusal("a: &a [*a]\n", 1, "no earlier &a");
    expect_refusal("a: &a 1\n---\nb: *a\n", 3, "no earlier &a");
    expect_refusal("a: 1\n<<: 2\n", 2, "takes a mapping");
    expect_bytes_refused("a: 1\n\0b: 2", 10, 2, "NUL byte");
}
END_TEST

static char *repeated(const char *head, const char *part, size_t count, const char *tail)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s", head);
    for (size_t i = 0; i < count; i++)
        buffer_append(&text, part, strlen(part));
    buffer_printf(&text, "%s", tail);
    return buffer_take(&text);
}

START_TEST(limits_hold_for_files_and_for_aliases)
{
    AUTO_FREE char *large = repeated("", "# padding\n", DOCUMENTS_MOST_BYTES / 10 + 1, "");
    expect_refusal(large, 0, "larger than 4 MiB");
    AUTO_FREE char *deep = repeated("", "[", 100000, "");
    expect_refusal(deep, 1, "nested more than 64");
    AUTO_FREE char *many = repeated("[", "1,", DOCUMENTS_MOST_VALUES, "1]");
    expect_refusal(many, 1, "more than 200000 values");

    AUTO_FREE char *word = repeated("a: &a ", "x", MIB, "\nb: [*a, *a, *a, *a]\n");
    expect_refusal(word, 2, "aliases expanded");

    AUTO_BUFFER struct buffer wide = {0};
    AUTO_BUFFER struct buffer tall = {0};
    buffer_printf(&wide, "[&a0 x");
    buffer_printf(&tall, "[&a0 x");
    for (int i = 0; i < 70; i++) {
        buffer_printf(&wide, ", &a%d [*a%d, *a%d]", i + 1, i, i);
        buffer_printf(&tall, ", &a%d [*a%d]", i + 1, i);
    }
    expect_refusal(wide.text, 1, "aliases expanded");
    expect_refusal(tall.text, 1, "nested more than 64");
}
END_TEST

START_TEST(limits_hold_for_whatever_else_a_file_can_repeat)
{
    AUTO_FREE char *number = repeated("a: &a 0.", "0", MIB, "\nb: [*a, *a, *a, *a]\n");
    expect_refusal(number, 2, "aliases expanded");
    AUTO_FREE char *tag = repeated("%TAG ! ", "x", MIB, "\n--- [!a [], !a {}, !a [], !a {}]");
    expect_refusal(tag, 2, "aliases expanded");
    AUTO_FREE char *directives = repeated("", "%TAG ! x\n--- 1\n...\n", 1001, "");
    expect_refusal(directives, 0, "%TAG more than 1000 times");

    AUTO_BUFFER struct buffer members = {0};
    for (int i = 0; i < 200; i++)
        buffer_printf(&members, "k%0500d: 1, ", i);
    AUTO_FREE char *opened = repeated("{", "<<: {", 60, members.text);
    AUTO_FREE char *merges = repeated(opened, "}", 61, "");
    expect_refusal(merges, 1, "aliases expanded");
}
END_TEST

static void expect_as_json(const char *text)
{
    json_auto_t *list = json_pack("[o]", json_parse(text));
    AUTO_FREE char *json = json_print(list);
    ck_assert_ptr_nonnull(json);
    expect(text, json);
}

START_TEST(json_means_what_it_does_to_a_json_parser)
{
    expect_as_json("{\"\x7f\": \"\xc2\x80 \xc2\x9f \xc2\xa0 \xef\xbf\xbe \xef\xbf\xbf\"}");
    expect_as_json("{\"a\": \"x\xc2\x85y \u2028 z \u2029 \"}");
    expect_as_json("{\"\u2028\": 1, \"\xc2\x85\": 2}");
    expect_as_json("{\"a\"\n:1, \"b\"\t\n\n : {\"c\"\n:\n[\"d\"\n]}}");
    expect_refusal("{\"a\"\n: \"\u2028\",\n\"a\": 1}", 3, "duplicate object key");

    AUTO_FREE char *long_key = repeated("{\"", "\\u00e9", 200, "\": 1}");
    expect_as_json(long_key);
    AUTO_FREE char *far_colon = repeated("{\"a\"", " ", 2000, ": 1}");
    expect_as_json(far_colon);
    AUTO_FREE char *long_number = repeated("{\"a\": 0.5", "0", 100, "}");
    expect_as_json(long_number);
}
END_TEST

START_TEST(what_is_written_reads_back)
{
    static const char json[] =
        "[{\"<<\":[\"0750\",\"yes\",\"\",\"*/5 * * * *\",\"a: b\",\" a\\n\\n\","
        "\"é\\t\\u001B\"],\"b\":[1,1.5,true,null,{},[]]}]";
    json_auto_t *list = json_parse(json);
    AUTO_FREE char *text = document_emit(json_array_get(list, 0));
    expect(text, json);

    json_auto_t *small = json_parse("{\"b\": [\"1Gi\"], \"a\": \"2026-01-02T03:04:05Z\"}");
    AUTO_FREE char *plain = document_emit(small);
    ck_assert_str_eq(plain, "a: \"2026-01-02T03:04:05Z\"\nb:\n- 1Gi\n");
}
END_TEST

TEST_SUITE("yaml", every_way_to_save_a_file_reads_alike, a_file_may_hold_any_number_of_documents,
           bare_words_mean_what_they_do_to_kubectl, aliases_and_merge_keys_expand,
           values_know_their_line_and_spelling, so_do_values_in_json,
           a_mistake_gets_its_line_and_a_fix, limits_hold_for_files_and_for_aliases,
           limits_hold_for_whatever_else_a_file_can_repeat,
           json_means_what_it_does_to_a_json_parser, what_is_written_reads_back)
