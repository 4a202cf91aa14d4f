#include "support/base/url.h"

#include <ctype.h>

/* Not evhttp_uriencode(): when an allocation fails it leaves characters out, and the URL then names
 * another object. */
void url_append(struct buffer *url, const char *text)
{
    for (; *text; text++) {
        if (isascii(*text) && (isalnum(*text) || strchr("-._", *text)))
            buffer_append(url, text, 1);
        else
            buffer_printf(url, "%%%02X", (unsigned char)*text);
    }
}
