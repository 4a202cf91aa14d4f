#include "capture.h"
#include "programs/orlop/arguments.h"
#include "programs/orlop/columns.h"
#include "programs/orlop/details.h"
#include "support/cli/names.h"
#include "support/cli/values.h"
#include "support/time/clock.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define AUTO_CALL CLEANUP(invocation_clear)

START_TEST(options_stand_before_or_after_the_command)
{
    const char *const *forms[] = {
        WORDS("--socket", "/s", "-n", "shop", "--timeout=2m", "get", "pvc", "-o", "json", "-w",
              "a"),
        WORDS("get", "-wojson", "pvc", "a", "--namespace=shop", "--socket=/s", "--timeout", "2m"),
        WORDS("-nshop", "get", "--watch", "-o=json", "--socket", "/s", "--timeout", "120s", "--",
              "pvc", "a"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        AUTO_CALL struct invocation call = {0};
        ck_assert_int_eq(arguments_parse(&call, forms[i]), EXIT_SUCCESS);
        ck_assert_str_eq(call.command->name, "get");
        ck_assert_str_eq(call.client.socket, "/s");
        ck_assert_int_eq(call.client.timeout, 120 * ORLOP_SECOND);
        ck_assert_str_eq(call.namespace_name, "shop");
        ck_assert_str_eq(option_text(&call, "output"), "json");
        ck_assert(option_given(&call, "watch") && !option_given(&call, "no-headers"));
        ck_assert_uint_eq(call.operand_count, 2);
        ck_assert_str_eq(call.operands[1], "a");
    }
}
END_TEST

static void expect_misuse(const char *const *words, const char *part)
{
    AUTO_CALL struct invocation call = {0};
    ck_assert_int_eq(arguments_parse(&call, words), EXIT_USAGE);
    expect_printed(part);
}

START_TEST(misuse_names_the_cause_and_the_fix)
{
    use_no_agent();
    capture_begin();
    expect_misuse(WORDS("craete", "a"), "did you mean create?");
    expect_misuse(WORDS("create", "a", "--szie", "1Gi"), "did you mean --size?");
    expect_misuse(WORDS("create", "a", "--form"), "no option --form");
    expect_misuse(WORDS("create", "a", "--size", "--mount", "/a"), "--size needs a value");
    expect_misuse(WORDS("create", "a", "--mount"), "--mount needs a value");
    expect_misuse(WORDS("create", "a", "--mount", ""), "--mount needs a value");
    expect_misuse(WORDS("create", "a", "--format=false"), "takes no value");
    expect_misuse(WORDS("create", "a", "--size", "1Gi", "--size", "2Gi"), "given twice");
    expect_misuse(WORDS("grow", "a"), "usage: orlop grow CLAIM");
    expect_misuse(WORDS("umount", "a", "b"), "\"b\" is one argument too many");
    expect_misuse(WORDS("-A", "delete", "pvc", "a"), "does not take -A");
    expect_misuse(WORDS("get", "pvc", "--timeout", "soon"), "such as 30s");
}
END_TEST

static void parse_examples(const struct orlop_command *const *command)
{
    ck_assert_ptr_nonnull(*command);
    for (; *command; command++) {
        AUTO_FREE char *example = strdup((*command)->example);
        ck_assert((*command)->summary && strstr(example, (*command)->name));
        for (char *lines = example; !text_empty(lines);) {
            const char *words[32] = {0};
            size_t count = 0;
            char *rest = strsep(&lines, "\n");
            rest[strcspn(rest, "#|>&;")] = '\0';
            for (; *(rest += strspn(rest, " ")) && count + 1 < ARRAY_SIZE(words); count++) {
                char end[] = " ";
                if (strchr("'\"", *rest))
                    end[0] = *rest++;
                words[count] = strsep(&rest, end);
                if (!rest)
                    break;
            }
            AUTO_CALL struct invocation call = {0};
            ck_assert_pstr_eq(words[0], "orlop");
            ck_assert_msg(arguments_parse(&call, words + 1) == EXIT_SUCCESS, "%s",
                          (*command)->name);
        }
    }
}

START_TEST(every_example_is_a_valid_command_line)
{
    use_no_agent();
    parse_examples(core_commands);
    parse_examples(plugins.commands);
}
END_TEST

static uint64_t grown(const char *text, uint64_t base)
{
    uint64_t bytes = 0;
    return growth_argument(text, base, &bytes) ? bytes : 0;
}

START_TEST(growth_is_a_size_a_step_or_a_percentage)
{
    capture_begin();
    ck_assert_uint_eq(grown("2Gi", GIB), 2 * GIB);
    ck_assert_uint_eq(grown("+512Mi", GIB), 1536 * MIB);
    ck_assert_uint_eq(grown("+20%", 1000 * MIB), 1200 * MIB);
    ck_assert_uint_eq(grown("+20%", GIB), 1229 * MIB);
    ck_assert_uint_eq(grown("+0.001%", MIB), 2 * MIB);
    ck_assert_uint_eq(grown("+100%", GIB << 20), GIB << 21);
    static const char *const refused[][2] = {
        {"-1Gi", "cannot shrink"},
        {"20%", "did you mean +20%?"},
        {"+0", "above zero"},
        {"+0%", "above zero"},
        {"+1Ki%", "not a percentage"},
        {"+%", "not a percentage"},
        {"+1GB", "did you mean 1Gi"},
        {"+7Ei", "larger than any"},
        {"+99999999999%", "larger than"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
        ck_assert_uint_eq(grown(refused[i][0], UINT64_C(1) << 61), 0);
        expect_printed(refused[i][1]);
    }
}
END_TEST

/* Frees `actual`. */
static void expect_text(char *actual, const char *expected)
{
    ck_assert_pstr_eq(actual, expected);
    free(actual);
}

START_TEST(paths_owners_and_modes_take_one_form)
{
    capture_begin();
    ck_assert_int_eq(chdir("/proc"), 0);
    expect_text(path_argument("no such//größe/./"), "/proc/no such/größe");
    expect_text(path_argument("/proc/self/cwd/../proc/new"), "/proc/new");
    expect_text(path_argument("/no-such-folder"), "/no-such-folder");
    expect_text(path_argument("new/../sys"), NULL);
    expect_text(path_argument("/proc/version/below"), NULL);
    expect_text(path_argument("/caf\xe9"), NULL);
    expect_text(path_argument(""), NULL);

    expect_text(owner_argument("root"), "0:0");
    expect_text(owner_argument("54321"), "54321:54321");
    expect_text(owner_argument("54321:root"), "54321:0");
    expect_text(owner_argument(":7"), "0:7");
    expect_text(owner_argument("-1"), NULL);
    expect_text(owner_argument("root:no-such-group"), NULL);

    unsigned mode = 0;
    ck_assert(mode_argument("750", &mode) && mode == 0750);
    ck_assert(mode_argument("2770", &mode) && mode == 02770);
    ck_assert(!mode_argument("0758", &mode) && !mode_argument("u+x", &mode) &&
              !mode_argument("17777", &mode));
}
END_TEST

START_TEST(a_stream_keeps_its_lines_and_letters_across_pieces)
{
    static const char output[] = "a\tb\r\n1%\r2%\033[2J\0gr\xc3\xb6\xe2\x82\xac\xc2\x9b\xff\n";
    for (size_t cut = 0; cut < sizeof(output); cut++) {
        AUTO_BUFFER struct buffer rest = {0};
        capture_begin();
        write_printable(stdout, &rest, output, cut);
        write_printable(stdout, &rest, output + cut, sizeof(output) - 1 - cut);
        const char *shown = captured();
        ck_assert_str_eq(shown, "a\tb\r\n1%\n2%\\u001b[2J\\u0000grö€\\u009b?\n");
    }
}
END_TEST

START_TEST(no_control_character_is_printed)
{
    expect_text(printable("a\033[2J\r\n\x7f\xc2\x9b\x9b größe"),
                "a\\u001b[2J\\u000d \\u007f\\u009b? größe");
    static const char reversed[] = {'\xe2', '\x80', '\xae', '\0'};
    expect_text(printable(reversed), "\\u202e");

    capture_begin();
    json_auto_t *value = json_pack("{s:s+}", "a", "\033\x7f\xc2\x9b", reversed);
    print_json(value);
    expect_printed("\"a\": \"\\u001B\\u007f\\u009b\\u202e\"\n");
    print_yaml(value);
    expect_printed("a: \"\\e\\x7F\\x9B\\u202e\"\n");

    AUTO_TABLE struct table table = {0};
    table_row(&table);
    table_titles(&table, "A\tB\tC");
    table_row(&table);
    table_cell(&table, "é\a");
    table_cell(&table, "b");
    table_cell(&table, "%s", "");
    table_print(&table);
    expect_printed("A         B   C\né\\u0007   b\n");
}
END_TEST

START_TEST(ages_read_as_in_kubectl)
{
    static const struct {
        int64_t seconds;
        const char *text;
    } ages[] = {{-5, "0s"},      {119, "119s"},      {120, "2m"},       {200, "3m20s"},
                {10799, "179m"}, {11100, "3h5m"},    {172799, "47h"},   {180000, "2d2h"},
                {864000, "10d"}, {63158400, "2y1d"}, {315360000, "10y"}};
    for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
        struct short_text text = duration_text(ages[i].seconds * ORLOP_SECOND);
        ck_assert_str_eq(text.text, ages[i].text);
    }
}
END_TEST

/* In the JSON, ' stands for ". */
static json_t *parse_quoted(const char *text)
{
    AUTO_FREE char *json = strdup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    return json_parse(json);
}

static void expect_row(const char *text, const char *row)
{
    json_auto_t *object = parse_quoted(text);
    json_put_at(object, "metadata.name", json_string("a"));
    json_put_at(object, "metadata.creationTimestamp", json_string("1970-01-01T00:00:00Z"));
    struct view view = view_of(kind_named(known_kinds, json_text_of(object, "kind")), false, false);
    view.now = 3600 * ORLOP_SECOND;
    AUTO_CALL struct invocation call = {0};
    ck_assert_int_eq(arguments_parse(&call, WORDS("events")), EXIT_SUCCESS);
    call.public = plugins_invocation(&call);
    json_auto_t *objects = json_pack("[O]", object);
    json_auto_t *details = details_fetch(&call, view.kind, objects);
    AUTO_TABLE struct table table = {0};
    columns_row(&table, &view, object, json_array_get(details, 0));
    table_print(&table);
    expect_printed(row);
}

START_TEST(rows_read_as_in_kubectl)
{
    use_no_agent();
    capture_begin();
    expect_row("{'kind':'PersistentVolumeClaim','metadata':{'deletionTimestamp':'x'},"
               "'spec':{'volumeName':'v','storageClassName':'c'},'status':{'phase':'Bound',"
               "'capacity':{'storage':'1Gi'},'accessModes':['ReadWriteOncePod']}}",
               "a   Terminating   v   1Gi   RWOP   c   <unset>   60m\n");
    expect_row("{'kind':'PersistentVolume','metadata':{'annotations':{'" ANNOTATION_BETA_CLASS
               "':'old'}},'spec':{'storageClassName':'c','claimRef':{'name':'d'}}}",
               "a            Pending   d   old   <unset>      60m\n");
    expect_row("{'kind':'CronJob','spec':{'schedule':'@daily'},'status':{'active':[{}],"
               "'lastScheduleTime':'1970-01-01T00:59:00Z'}}",
               "a   @daily   <none>   False   1   60s   60m\n");
    expect_row("{'kind':'Job','spec':{'completions':3},'status':{'succeeded':1,"
               "'startTime':'1970-01-01T00:00:00Z','conditions':[{'type':'Failed',"
               "'status':'True','lastTransitionTime':'1970-01-01T00:00:09Z'}]}}",
               "a   Failed   1/3   9s   60m\n");
    expect_row("{'kind':'Event','type':'Normal','reason':'R','message':'m','count':2,"
               "'firstTimestamp':'1970-01-01T00:30:00Z','lastTimestamp':'1970-01-01T00:59:55Z',"
               "'involvedObject':{'kind':'Job','name':'j'}}",
               "5s (x2 over 30m)   Normal   R   job/j   m\n");
}
END_TEST

START_TEST(health_has_a_column_only_beside_an_unhealthy_volume)
{
    use_no_agent();
    json_auto_t *objects = parse_quoted("[{}, {}]");
    json_auto_t *details = parse_quoted("[{}, {}]");
    struct view view = view_of(kind_named(known_kinds, KIND_CLAIM), false, false);
    columns_fit(&view, objects, details);
    ck_assert(!view.added[view.added_count - 1].shown);

    json_put_at(json_array_get(details, 1), "health.reason", json_string("Gone"));
    columns_fit(&view, objects, details);
    AUTO_TABLE struct table table = {0};
    columns_titles(&table, &view);
    for (size_t i = 0; i < json_array_size(objects); i++)
        columns_row(&table, &view, json_array_get(objects, i), json_array_get(details, i));
    capture_begin();
    table_print(&table);
    const char *shown = captured();
    ck_assert_contains(shown, " HEALTH\n");
    ck_assert_contains(shown, " OK\n");
    ck_assert_contains(shown, " Gone\n");
}
END_TEST

TEST_SUITE("cli", options_stand_before_or_after_the_command, misuse_names_the_cause_and_the_fix,
           every_example_is_a_valid_command_line, growth_is_a_size_a_step_or_a_percentage,
           paths_owners_and_modes_take_one_form, no_control_character_is_printed,
           a_stream_keeps_its_lines_and_letters_across_pieces, ages_read_as_in_kubectl,
           rows_read_as_in_kubectl, health_has_a_column_only_beside_an_unhealthy_volume)
