/* The text of a YAML or JSON file, before it is parsed. */
#ifndef SUPPORT_YAML_SOURCE_H
#define SUPPORT_YAML_SOURCE_H

#include "support/yaml/documents.h"

/* Allocated UTF-8 that libyaml reads as its author meant it, with the lines where they were. */
char *source_decode(const char *bytes, size_t length, struct document_problem *problem);

/* The line, from 1, that holds the byte at `offset`. */
unsigned source_line_at(const char *text, size_t offset);
/* Where a line starts. */
const char *source_line(const char *text, unsigned line);

/* Fills `problem`, and returns false. */
bool document_refuse(struct document_problem *problem, unsigned line, const char *format, ...)
    ORLOP_PRINTF(3, 4);

#endif
