/* How `get` and `describe` show pools. */
#ifndef CLI_POOL_VIEW_H
#define CLI_POOL_VIEW_H

#include <orlop/command.h>

extern const struct orlop_kind pool_kind;
extern const struct orlop_view pool_view;

#endif
