/* Text in aligned columns. A zeroed table is empty. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "support/cli/output.h"

#define TABLE_MOST_COLUMNS 48

struct table {
    /* The spaces before each line. */
    int indent;
    json_t *rows;
    size_t widths[TABLE_MOST_COLUMNS];
};
#define AUTO_TABLE CLEANUP(table_clear)

void table_row(struct table *table);
/* Adds a cell, made printable, to the last row. */
void table_cell(struct table *table, const char *format, ...) ORLOP_PRINTF(2, 3);
/* Adds a cell for each title; tabs part them. */
void table_titles(struct table *table, const char *titles);
/* Prints the rows and forgets them. The widths stay, so that later rows line up. */
void table_print(struct table *table);
void table_clear(struct table *table);

#endif
