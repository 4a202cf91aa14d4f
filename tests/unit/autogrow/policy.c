#include "service/autogrow/policy.h"

#include "support/base/text.h"
#include "support/testing.h"

static struct policy_problem problem;

/* Both are the insides of a JSON object, with ' for ". */
static struct policy read_with(const char *annotations, const char *class_fields)
{
    AUTO_FREE char *text = text_format(
        "[{'metadata': {'annotations': {%s}}}, {'allowVolumeExpansion': true, 'kind': 'x'%s%s}]",
        annotations, *class_fields ? "," : "", class_fields);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_auto_t *both = json_parse(text);
    ck_assert_msg(both, "%s", text);
    return policy_read(json_array_get(both, 0), json_array_get(both, 1), &problem);
}

#define LIMIT "'orlop.io/grow-limit': '10Gi'"
#define CLASS "'parameters': {'growLimit': '20Gi', 'growThreshold': '90%', 'growStep': '1Gi'}"
#define ENABLED "'metadata': {'annotations': {'resize.topolvm.io/enabled': 'true'}}"
#define TOPOLVM_LIMIT "'resize.topolvm.io/storage_limit': '30Gi'"

START_TEST(a_limit_turns_it_on)
{
    ck_assert_uint_eq(read_with("", "").limit, 0);
    ck_assert_uint_eq(read_with("", CLASS).limit, 20 * GIB);
    ck_assert_uint_eq(read_with("'orlop.io/grow-limit': 'off'", CLASS).limit, 0);
    ck_assert_uint_eq(read_with("'orlop.io/grow-limit': '0'", CLASS).limit, 0);
    struct policy policy = read_with(LIMIT ", 'orlop.io/mount-path': '/x', 'other': 'y'", "");
    ck_assert_uint_eq(policy.limit, 10 * GIB);
    ck_assert_uint_eq(amount_of(policy.free_space, 1000), 200);
    ck_assert_uint_eq(amount_of(policy.step, 1000), 150);
    ck_assert_int_eq(problem.severity, POLICY_FINE);
    ck_assert_uint_eq(policy_read(NULL, NULL, &problem).limit, 0);
}
END_TEST

START_TEST(the_claim_overrides_the_class_within_its_limit)
{
    struct policy policy = read_with(LIMIT ", 'orlop.io/grow-step': '12.5%'", CLASS);
    ck_assert_uint_eq(policy.limit, 10 * GIB);
    ck_assert_uint_eq(amount_of(policy.step, 1000), 125);
    ck_assert_double_eq_tol(policy.free_space.share, 0.1, 1e-9);
    ck_assert_double_eq_tol(policy.free_inodes.share, 0.1, 1e-9);
    ck_assert_uint_eq(read_with("'orlop.io/grow-threshold': '2Gi'", CLASS).free_space.bytes,
                      2 * GIB);

    ck_assert_uint_eq(read_with("'orlop.io/grow-limit': '1Ti'", CLASS).limit, 20 * GIB);
    ck_assert_contains(problem.text, "above the class's growLimit of 20Gi");
    ck_assert_uint_eq(read_with(TOPOLVM_LIMIT, CLASS "," ENABLED).limit, 20 * GIB);
}
END_TEST

START_TEST(a_bad_value_is_named_and_the_class_stands_in)
{
    static const char *const cases[][2] = {
        {"'orlop.io/grow-limit': '10GB'", "did you mean 10Gi?"},
        {"'orlop.io/grow-limit': ''", "is not a size"},
        {"'orlop.io/grow-limit': '-1Gi'", "negative"},
        {"'orlop.io/grow-limit': '99999Ei'", "below 8Ei"},
        {"'orlop.io/grow-threshold': '80'", "write a percentage with %"},
        {"'orlop.io/grow-threshold': '0.8'", "write a percentage with %"},
        {"'orlop.io/grow-threshold': '10%'", "for 10% free, write 90%"},
        {"'orlop.io/grow-threshold': '100%'", "not a percentage"},
        {"'orlop.io/grow-threshold': '80 %'", "not a percentage"},
        {"'orlop.io/grow-step': '%'", "not a percentage"},
        {"'orlop.io/grow-step': '0%'", "not a percentage"},
        {"'orlop.io/grow-step': '1.2.3%'", "not a percentage"},
        {"'orlop.io/grow-step': '500m'", "did you mean 500Mi?"},
        {"'orlop.io/follow-disk': 'yes'", "neither"},
        {"'orlop.io/growLimit': '1Gi'", "did you mean orlop.io/grow-limit?"},
        {"'orlop.io/grow-maximum-size': '1Gi'", "no such annotation"},
        {"'resize.topolvm.io/storage-limit': '1Gi'", "resize.topolvm.io/storage_limit?"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct policy policy = read_with(cases[i][0], CLASS);
        ck_assert_msg(problem.severity == POLICY_ERROR, "%s", cases[i][0]);
        ck_assert_contains(problem.text, cases[i][1]);
        ck_assert_uint_eq(policy.limit, 20 * GIB);
        ck_assert_uint_eq(policy.step.bytes, GIB);
        ck_assert_double_eq_tol(policy.free_space.share, 0.1, 1e-9);
    }
    read_with("", "'parameters': {'growStep': 'lots'}");
    ck_assert_contains(problem.text, "growStep: \"lots\"");
}
END_TEST

START_TEST(a_setting_with_no_effect_is_a_warning)
{
    read_with("'orlop.io/grow-step': '1Gi'", "");
    ck_assert_contains(problem.text, "no effect without a limit");
    read_with(LIMIT, "'allowVolumeExpansion': false");
    ck_assert_contains(problem.text, "allowVolumeExpansion");
    ck_assert_uint_eq(read_with(TOPOLVM_LIMIT, "").limit, 0);
    ck_assert_contains(problem.text, "resize.topolvm.io/enabled");
    ck_assert_int_eq(problem.severity, POLICY_WARNING);
}
END_TEST

START_TEST(pvc_autoresizer_annotations_keep_their_meaning)
{
    struct policy policy = read_with(TOPOLVM_LIMIT, ENABLED);
    ck_assert(policy.autoresizer);
    ck_assert_uint_eq(policy.limit, 30 * GIB);
    ck_assert_uint_eq(amount_of(policy.free_space, 1000), 100);
    ck_assert_uint_eq(amount_of(policy.step, 1000), 100);

    policy = read_with(TOPOLVM_LIMIT ", 'resize.topolvm.io/threshold': '25%',"
                                     "'resize.topolvm.io/inodes-threshold': '50%',"
                                     "'resize.topolvm.io/pre_capacity_bytes': '1',"
                                     "'resize.topolvm.io/increase': '2Gi'",
                       ENABLED);
    ck_assert_uint_eq(amount_of(policy.free_space, 1000), 250);
    ck_assert_uint_eq(amount_of(policy.free_inodes, 1000), 500);
    ck_assert_uint_eq(policy.step.bytes, 2 * GIB);
    ck_assert_int_eq(problem.severity, POLICY_FINE);

    read_with(TOPOLVM_LIMIT ", 'resize.topolvm.io/inodes-threshold': '1Mi'", ENABLED);
    ck_assert_contains(problem.text, "not a percentage");
    ck_assert_uint_eq(read_with("'resize.topolvm.io/storage_limit': '0'", ENABLED).limit, 0);
    ck_assert(!read_with(TOPOLVM_LIMIT "," LIMIT, ENABLED).autoresizer);
}
END_TEST

TEST_SUITE("autogrow policy", a_limit_turns_it_on, the_claim_overrides_the_class_within_its_limit,
           a_bad_value_is_named_and_the_class_stands_in, a_setting_with_no_effect_is_a_warning,
           pvc_autoresizer_annotations_keep_their_meaning)
