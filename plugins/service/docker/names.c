#include "names.h"

#include "support/schema/names.h"

#include <inttypes.h>

#define LONGEST_STEM 63

/* Its letters and digits in lower case, with one dash for each run of anything else between them.
 */
static struct claim_name stem_of(const char *name)
{
    struct claim_name stem = {""};
    size_t length = 0;
    bool gap = false;
    for (; *name && length + gap < LONGEST_STEM; name++) {
        int letter = *name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name;
        bool kept = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        if (kept && gap)
            stem.text[length++] = '-';
        if (kept)
            stem.text[length++] = (char)letter;
        gap = !kept && length > 0;
    }
    return length > 0 ? stem : (struct claim_name){"volume"};
}

struct claim_name name_plain(const char *name)
{
    if (!is_subdomain(name))
        return stem_of(name);
    struct claim_name same;
    snprintf(same.text, sizeof(same.text), "%s", name);
    return same;
}

struct claim_name name_hashed(const char *name)
{
    struct claim_name hashed;
    snprintf(hashed.text, sizeof(hashed.text), "%.*s-%08" PRIx32, LONGEST_STEM, stem_of(name).text,
             (uint32_t)text_hash(name));
    return hashed;
}
