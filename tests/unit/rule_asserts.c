#include "rule_asserts.h"

static const struct finding *analyze_and_find(struct fake_trace *fake, const char *id) {
    char *finely_cut = fake_json(fake, 3), *whole = fake_json(fake, 1 << 20);
    assert_string_equal(finely_cut, whole);
    free(finely_cut);
    free(whole);
    return run_finding(&fake->run, id);
}

const struct finding *assert_fires(struct fake_trace *fake, const char *id) {
    const struct finding *finding = analyze_and_find(fake, id);
    if (!finding) {
        fail_msg("%s proposed nothing, or too small a saving (see findings/rule.h); replay: %s", id,
                 fake->run.diagnosis.replay.declined ?: "trusted");
        abort();
    }
    assert_non_null(finding->evidence);
    assert_non_null(finding->advice);
    assert_non_null(finding->expect);
    assert_true(finding->saving.low_ns <= finding->saving.ns && finding->saving.ns <= finding->saving.high_ns);
    return finding;
}

void assert_silent(struct fake_trace *fake, const char *id) {
    const struct finding *finding = analyze_and_find(fake, id);
    if (finding)
        fail_msg("%s fired: %s", id, finding->evidence);
}

void assert_saves(const struct finding *finding, int64_t expected_ns, double tolerance) {
    if (finding->saving.ns == UNKNOWN)
        fail_msg("%s predicts no saving", finding->id);
    int64_t slack_ns = (int64_t)((double)expected_ns * tolerance);
    if (finding->saving.ns < expected_ns - slack_ns || finding->saving.ns > expected_ns + slack_ns)
        fail_msg("%s saves %ld ns, not %ld", finding->id, finding->saving.ns, expected_ns);
}

void assert_says(const char *text, const char *words) {
    if (!text || !strstr(text, words))
        fail_msg("'%s' is not in '%s'", words, text ?: "");
}

void fake_pytorch(struct fake_trace *fake, const char *version) {
    trace_set_property(&fake->trace, &fake->trace.versions, "pytorch", version);
}

struct device *fake_gpu(struct fake_trace *fake, int32_t compute_major, int32_t compute_minor) {
    struct device *device = trace_device(&fake->trace, 0);
    device->compute_major = compute_major;
    device->compute_minor = compute_minor;
    return device;
}
