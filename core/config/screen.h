/* Refusing, before libconfig sees it, text that it would misread or take minutes over. */
#ifndef CONFIG_SCREEN_H
#define CONFIG_SCREEN_H

#include "base/error.h"

/* Appends the text to `screened`, with each large number marked as one of 64 bits. `name` is the
 * file's, for the message. */
orlop_status config_screen(const char *text, const char *name, struct buffer *screened,
                           struct error *error);

#endif
