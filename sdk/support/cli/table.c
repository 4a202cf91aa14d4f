#include "support/cli/table.h"

#include <assert.h>

#define GAP 3

void table_row(struct table *table)
{
    if (!table->rows)
        table->rows = json_array();
    json_array_append_new(table->rows, json_array());
}

void table_cell(struct table *table, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *cell = printable(text);
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    size_t column = json_array_size(row);
    assert(row && column < TABLE_MOST_COLUMNS);
    table->widths[column] = MAX(table->widths[column], text_width(cell));
    json_array_append_new(row, json_string(cell));
}

void table_titles(struct table *table, const char *titles)
{
    while (*titles) {
        size_t length = strcspn(titles, "\t");
        table_cell(table, "%.*s", (int)length, titles);
        titles += length + (titles[length] != '\0');
    }
}

void table_print(struct table *table)
{
    size_t index = 0;
    json_t *row = NULL;
    show_progress(NULL);
    json_array_foreach (table->rows, index, row) {
        /* Padding is printed only once text follows, so that no line ends in spaces. */
        size_t owed = (size_t)table->indent;
        for (size_t column = 0; column < json_array_size(row); column++) {
            const char *cell = json_string_value(json_array_get(row, column));
            if (*cell) {
                printf("%*s%s", (int)owed, "", cell);
                owed = 0;
            }
            owed += table->widths[column] - text_width(cell) + GAP;
        }
        putchar('\n');
    }
    table_clear(table);
}

void table_clear(struct table *table)
{
    json_decref(TAKE(table->rows));
}
