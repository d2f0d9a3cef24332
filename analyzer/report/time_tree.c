/* The time tree in full: its leaves for programs, and all but its smallest nodes for people. */
#include "report/timing.h"

static void list_leaves(struct report *report, const struct time_tree *tree) {
    static const struct column columns[] = {
        {"path", NULL, .type = COLUMN_LIST},
        {"total_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "time_tree");
    const char *path[MAX_TREE_DEPTH];
    array_each(node, &tree->nodes) {
        path[node->depth] = node->name;
        if (time_node_is_leaf(tree, node))
            table_add_row(table, TEXT(report_name_list(report, path, (size_t)node->depth + 1)), NUMBER(node->ns));
    }
}

void report_time_tree(struct report *report, const struct run_result *run) {
    static const double least_shares[MAX_TREE_DEPTH] = {0, 0, 0.002, 0.002};
    report_limit(report, &run->tree);
    list_leaves(report, &run->tree);
    draw_time_tree(report, run, least_shares)->on_request = true;
}
