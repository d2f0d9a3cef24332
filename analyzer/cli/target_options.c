#include "cli/target_options.h"

#include <limits.h>

int targets_add_named(struct request *request, struct error *err) {
    for (size_t i = 0; i < request->operand_count; i++) {
        size_t pid;
        if (option_count(&pid, request->operands[i]) || pid > INT_MAX)
            return error_set(err, "'%s' is not a pid; `zernel ps` lists the processes that can be traced",
                             request->operands[i]);
        if (targets_add(&request->targets, (pid_t)pid, err) < 0)
            return -1;
    }
    return 0;
}

int targets_choose(struct request *request, struct error *err) {
    target_list *targets = &request->targets;
    if (request->wants_all == (request->operand_count > 0))
        return error_set(err, "give %spids or --all; `zernel ps` lists the processes that can be traced",
                         request->wants_all ? "either " : "");
    if (request->wants_all)
        targets_add_preloaded(targets, true);
    if (targets_add_named(request, err) < 0)
        return -1;
    if (!targets->count)
        return error_set(err,
                         "none of your processes has the shim and has used CUDA; start one as `" HOW_TO_PRELOAD "`");
    array_each(target, targets) {
        if (target_check_shim(target, err) < 0)
            return -1;
    }
    targets_send(targets, NULL, CONTROL_STATUS, 0);
    return targets_check(targets, err);
}
