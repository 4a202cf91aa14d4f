/* The two ways to deliver a message. After a failure, `problem` says why. */
#ifndef NOTIFY_SENDER_H
#define NOTIFY_SENDER_H

#include "protocol.h"
#include "support/base/text.h"

bool post_message(const char *url_file, struct buffer *problem);
bool run_program(char *const *arguments, struct buffer *problem);

/* Does not return if the agent has stopped waiting for the answer. */
void end_if_unwanted(void);

#endif
