#include "findings/across.h"

#include "analysis/ranks/waiting.h"
#include "findings/advise.h"
#include "findings/comparison.h"

/* The time that ranks spend waiting for a straggler looks, to each of them, like communication. */
static void drop_symptom(struct summary *summary, const struct finding *straggler) {
    const struct finding *exposed = summary_finding(summary, "exposed-communication");
    if (!exposed || exposed->per_step != straggler->per_step || straggler->involved_ns < exposed->involved_ns / 2)
        return;
    summary->advice.findings.items[exposed - summary->advice.findings.items] = *array_last(&summary->advice.findings);
    summary->advice.findings.count--;
    summary->advice.joint = (struct finding){0};
}

void advise_across_ranks(struct summary *summary) {
    struct comparison comparison = {.summary = summary};
    matching_make(&comparison.matching, summary);
    waiting_summarize(&comparison.matching, summary);

    struct finding straggler = check_straggler(&comparison), hang = check_hang(&comparison);
    if (straggler.id) {
        drop_symptom(summary, &straggler);
        array_push(&summary->advice.findings, straggler);
    }
    if (hang.id)
        array_push(&summary->advice.findings, hang);
    advice_sort(&summary->advice);
    comparison_free(&comparison);
}
