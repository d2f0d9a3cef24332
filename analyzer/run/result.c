#include "run/result.h"

void run_result_measure(struct run_result *run) {
    summary_complete(&run->summary);
    rank_comparison_make(&run->ranks, &run->summary);
    run->tree = time_tree_of_run(&run->summary);
}

void run_result_free(struct run_result *run) {
    diagnosis_free(&run->diagnosis);
    time_tree_free(&run->tree);
    rank_comparison_free(&run->ranks);
    summary_free(&run->summary);
}
