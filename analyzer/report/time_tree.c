/* Reports the time tree: its leaves for programs, its nodes for a page, and all but the smallest for a terminal. */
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

static const char *colour_key(const struct time_tree *tree, const struct time_node *node) {
    if (!breakdown_sum(&tree->step.breakdown, ALL_CATEGORIES))
        return "cpu";
    if (node->kind == NODE_STATE)
        return node->is_idle ? "idle" : "compute";
    if (node->kind != NODE_TIME_CATEGORY && node->part.category == BUSY_COMPUTE && node->part.op)
        return category_name(node->part.op->category);
    return time_category_name(node->part.category);
}

/* Counts the nodes at this depth from `first` on, up to the end of their parent. */
static int64_t count_siblings(const struct time_tree *tree, const struct time_node *first, int depth) {
    int64_t count = 0;
    for (const struct time_node *node = first; node <= array_last(&tree->nodes) && node->depth >= depth; node++)
        count += node->depth == depth;
    return count;
}

void chart_time_tree(struct report *report, const struct run_result *run) {
    enum { MAX_CHILDREN = 4096 }; /* Only leaves have so many siblings. The page sums the rest in one row. */
    static const struct column columns[] = {
        {"depth", NULL, .type = COLUMN_COUNT},    {"child_count", NULL, .type = COLUMN_COUNT},
        {"ns", NULL, .type = COLUMN_DURATION},    {"label", NULL, .type = COLUMN_TEXT},
        {"full_name", NULL, .type = COLUMN_TEXT}, {"meaning", NULL, .type = COLUMN_TEXT},
        {"kind", NULL, .type = COLUMN_TEXT}, /* a colour's key; for the root, "step" or "window" */
    };
    const struct time_tree *tree = &run->tree;
    if (tree->nodes.count < 2)
        return;
    struct table *table = report_add_table(report, columns, .chart = "time_tree");
    table_add_row(table, NUMBER(0), NUMBER(count_siblings(tree, tree->nodes.items, 0)), NUMBER(tree->step.ns),
                  TEXT(step_in_words(report, &run->summary, &tree->step)), TEXT(NULL), TEXT(NULL),
                  TEXT(tree->step.group ? "step" : "window"));
    size_t siblings = 0;
    uint32_t sampled_causes = causes_with_threads(tree);
    array_each(node, &tree->nodes) {
        siblings = siblings && node[-1].depth == node->depth ? siblings + 1 : 1;
        if (siblings <= MAX_CHILDREN)
            table_add_row(table, NUMBER(node->depth + 1), NUMBER(count_siblings(tree, node + 1, node->depth + 1)),
                          NUMBER(node->ns), TEXT(time_node_label(report, node)),
                          TEXT(node->kind == NODE_PART ? node->name : NULL),
                          TEXT(time_node_meaning(node, sampled_causes)), TEXT(colour_key(tree, node)));
    }
}

void report_time_tree(struct report *report, const struct run_result *run) {
    report_limit(report, &run->tree);
    list_leaves(report, &run->tree);
    draw_time_tree(report, run, false)->on_request = true;
}
