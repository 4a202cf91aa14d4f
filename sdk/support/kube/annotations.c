#include "support/kube/annotations.h"

#include "support/base/text.h"

bool annotation_is_misspelt(const struct orlop_setting *declared, const char *key,
                            struct annotation_advice *advice)
{
    advice->text[0] = '\0';
    struct nearest nearest = {.word = key};
    AUTO_BUFFER struct buffer names = {0};
    /* How many begin with the key's first word, as "orlop.io/mount-path" and "-mode" do. */
    unsigned relatives = 0;
    for (; declared->name; declared++) {
        const char *name = declared->name;
        if (text_equal(name, key))
            return false;
        if (declared->flags & ORLOP_SETTING_INTERNAL)
            continue;
        nearest_offer(&nearest, name);
        if (!text_starts(name, ANNOTATION_PREFIX))
            continue;
        buffer_join(&names, ", ", name + strlen(ANNOTATION_PREFIX));
        relatives += strncmp(key, name, strcspn(name, "-")) == 0;
    }
    /* Under another prefix it may be another program's, unless it is very nearly ours. */
    bool ours = text_starts(key, ANNOTATION_PREFIX);
    bool near = nearest.best && nearest.distance <= (ours ? 5 : 2);
    if (near)
        snprintf(advice->text, sizeof(advice->text), "no such annotation: did you mean %s?",
                 nearest.best);
    else if (ours)
        snprintf(advice->text, sizeof(advice->text), "no such annotation: there are %s",
                 buffer_text(&names));
    return near || relatives > 1;
}
