#include "jobs/template.h"
#include "support/testing.h"

/* Single quotes stand for double ones. */
static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_parse(copy);
    ck_assert_msg(value, "%s", copy);
    return value;
}

/* Checks a sound template after merging these into its pod and its container. */
static char *problems_with(const char *pod_change, const char *container_change)
{
    json_auto_t *container = parse("{'name':'main','image':'host','command':['true']}");
    json_auto_t *pod = parse("{'restartPolicy':'Never','volumes':[{'name':'v','emptyDir':{}}]}");
    json_auto_t *pod_patch = parse(pod_change);
    json_auto_t *container_patch = parse(container_change);
    json_put_at(pod, "containers",
                json_pack("[o]", json_merge_patched(container, container_patch)));
    json_auto_t *spec =
        json_pack("{s{so}}", "template", "spec", json_merge_patched(pod, pod_patch));
    AUTO_BUFFER struct buffer problems = {0};
    bool sound = template_check(spec, "spec", "here", &problems);
    ck_assert(sound == (problems.length == 0));
    return buffer_take(&problems);
}

START_TEST(what_is_honoured_or_harmless_passes)
{
    AUTO_FREE char *problems = problems_with(
        "{'dnsPolicy':'ClusterFirst','nodeName':'here','nodeSelector':{},'hostNetwork':true,"
        "'securityContext':{'runAsUser':5,'runAsNonRoot':true,'supplementalGroups':[1]}}",
        "{'imagePullPolicy':'Always','resources':{'limits':{'cpu':0.5,'memory':'1Gi'}},"
        "'securityContext':{'readOnlyRootFilesystem':false,'allowPrivilegeEscalation':false},"
        "'env':[{'name':'A'},{'name':'B','valueFrom':{'fieldRef':{'fieldPath':'metadata.name'}}}],"
        "'volumeMounts':[{'name':'v','mountPath':'/a/','subPath':'b/c','readOnly':true}]}");
    ck_assert_str_eq(problems, "");
}
END_TEST

START_TEST(what_would_be_ignored_is_refused_by_its_path)
{
    static const char *const cases[][3] = {
        {"{}", "{'image':'busybox'}", "spec.template.spec.containers[0].image: \"busybox\" cannot"},
        {"{}", "{'image':'host:latest','envFrom':[{}]}", "write \"image: host\""},
        {"{}", "{'image':null}", "write \"image: host\""},
        {"{'initContainers':[{'name':'i','image':'alpine'}]}", "{}", "initContainers[0].image"},
        {"{'initContainers':[{'name':'main','image':'host','command':['x']}]}", "{}",
         "another container"},
        {"{'containers':[]}", "{}", "at least one"},
        {"{'containers':['x']}", "{}", "must be a map of fields"},
        {"{}", "{'name':'../x'}", "name: must be"},
        {"{}", "{'command':null,'args':['x']}", "command: must be given"},
        {"{}", "{'command':'rm -rf x'}", "command: must be a list"},
        {"{}", "{'args':[1]}", "args[0]: must be text"},
        {"{}", "{'workingDir':'data'}", "workingDir: must be an absolute"},
        {"{}", "{'workingdir':'/data'}", "did you mean workingDir?"},
        {"{}", "{'env':[{'name':'A','valueFrom':{'secretKeyRef':{'name':'s'}}}]}", "no Secrets"},
        {"{}", "{'env':[{'name':'A','valueFrom':{'fieldRef':{'fieldPath':'status.podIP'}}}]}",
         "fieldPath: use"},
        {"{}", "{'securityContext':{'runAsUser':'postgres'}}", "runAsUser: must be a whole number"},
        {"{}", "{'securityContext':{'runAsUser':4294967296}}", "runAsUser: must be a number"},
        {"{'securityContext':{'runAsNonRoot':true}}", "{}", "for runAsNonRoot"},
        {"{}", "{'securityContext':{'readOnlyRootFilesystem':true}}", "cannot enforce"},
        {"{}", "{'securityContext':{'capabilities':{'drop':['ALL']}}}", "cannot enforce"},
        {"{}", "{'resources':{'limits':{'memory':'512m'}}}", "Mi, not m"},
        {"{}", "{'resources':{'limits':{'example.com/gpu':1}}}", "would ignore it"},
        {"{}", "{'resources':{'limits':{'memroy':'1Gi'}}}", "did you mean memory?"},
        {"{}", "{'lifecycle':{'preStop':{'sleep':{}}}}", "trap SIGTERM"},
        {"{}", "{'volumeMounts':[{'name':'w','mountPath':'/a'}]}", "has no volume \"w\""},
        {"{}", "{'volumeMounts':[{'name':'v','mountPath':'/.'}]}", "other than /"},
        {"{}", "{'volumeMounts':[{'name':'v','mountPath':'/a','subPath':'x/../..'}]}", "subPath"},
        {"{}", "{'volumeMounts':[{'name':'v','mountPath':'/a','subPathExpr':'x'}]}", "subPathExpr"},
        {"{'volumes':[{'name':'v','nfs':{'server':'x'}}]}", "{}", "volumes[0].nfs"},
        {"{'volumes':[{'name':'v','emptyDir':{'sizeLimit':'1Gi'}}]}", "{}", "sizeLimit"},
        {"{'nodeName':'there'}", "{}", "this host is here"},
        {"{'nodeSelector':{'a':'b'}}", "{}", "nodeSelector"},
        {"{'hostUsers':false}", "{}", "hostUsers"},
        {"{'runtimeClassName':'gvisor'}", "{}", "runtimeClassName"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *problems = problems_with(cases[i][0], cases[i][1]);
        ck_assert_contains(problems, cases[i][2]);
    }
}
END_TEST

START_TEST(a_claim_template_is_held_to_its_own_fields)
{
    static const char *const cases[][2] = {
        {"{'metadata':{'labels':{'a':'b'},'annotations':{'orlop.io/grow-limit':'2Gi'}},'spec':"
         "{'volumeMode':'Filesystem','dataSourceRef':{'apiGroup':'g','kind':'K','name':'n'}}}",
         NULL},
        {"{'metadata':{'name':'mine'}}", "volumeClaimTemplate.metadata.name"},
        {"{'metadata':{'finalizers':['x']}}", "metadata.finalizers"},
        {"{'metadata':{'annotations':{'orlop.io/mount-path':'/etc'}}}", "only its pod mounts"},
        {"{'metadata':{'annotations':{'orlop.io/protect':'true'}}}", "goes with its pod"},
        {"{'spec':{'volumeName':'pv'}}", "volumeName: a volume that exists would be deleted"},
        {"{'spec':{'selector':{'matchLabels':{'a':'b'}}}}", "selector: a volume that exists"},
        {"{'spec':{'volumeMode':'Block'}}", "have a filesystem"},
        {"{'spec':{'resources':null}}", "requests.storage: give a size"},
        {"{'spec':{'resources':{'limits':{'storage':'2Gi'}}}}", "limits: jobs on the host would"},
        {"{'spec':{'datasource':{'kind':'K','name':'n'}}}", "did you mean dataSource?"},
        {"{'spec':{'dataSourceRef':{'kind':'K','name':'n','namespace':'other'}}}", "namespace"}};
    json_auto_t *sound = parse("{'spec':{'accessModes':['ReadWriteOnce'],"
                               "'resources':{'requests':{'storage':'1Gi'}}}}");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        json_auto_t *change = parse(cases[i][0]);
        json_auto_t *pod = json_pack("{s[{ss s{so}}]}", "volumes", "name", "v", "ephemeral",
                                     "volumeClaimTemplate", json_merge_patched(sound, change));
        AUTO_FREE char *text = json_print(pod);
        AUTO_FREE char *problems = problems_with(text, "{}");
        if (cases[i][1])
            ck_assert_contains(problems, cases[i][1]);
        else
            ck_assert_str_eq(problems, "");
    }
}
END_TEST

TEST_SUITE("job template", what_is_honoured_or_harmless_passes,
           what_would_be_ignored_is_refused_by_its_path, a_claim_template_is_held_to_its_own_fields)
