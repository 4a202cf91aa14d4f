/* The file that holds the webhook's URL. */
#ifndef NOTIFY_URL_FILE_H
#define NOTIFY_URL_FILE_H

#include "support/base/text.h"

/* The allocated URL; or NULL, with a problem that shows nothing of the content. It blocks. */
char *url_file_read(const char *path, struct buffer *problem);

#endif
