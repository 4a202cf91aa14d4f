/* URLs. */
#ifndef SUPPORT_BASE_URL_H
#define SUPPORT_BASE_URL_H

#include "support/base/text.h"

/* Appends `text` percent-encoded, as a segment of a path or a value in a query. */
void url_append(struct buffer *url, const char *text);

#endif
