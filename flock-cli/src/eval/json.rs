//! What `eval --json` prints.

use flock_core::eval::{CaseResult, Comparison, ConfusionMatrix, Interval, Report, Trial};
use flock_core::unstable::evaluating::outputs_as_json;
use serde_json::{Value, json};

/// `second` is the report of `--compare-model`.
pub(super) fn of(first: &Report, second: Option<&Report>, comparison: Option<&Comparison>, notes: &[String]) -> Value {
    let mut json = report(first);
    json["notes"] = notes.into();
    if let Some(second) = second {
        json["compared_model"] = report(second);
    }
    if let Some(comparison) = comparison {
        json["comparison"] = changes(comparison, first.score_names());
    }
    json
}

fn report(report: &Report) -> Value {
    let names = report.score_names();
    let score = |name: &String| json!({"mean": report.mean(name), "interval": interval(report.interval(name))});
    json!({
        "scores": Value::from_iter(names.iter().map(|name| (name, score(name)))),
        "failures": report.failures(),
        "confusion": Value::from_iter(report.confusion_matrices().iter().map(|it| (it.name(), matrix(it)))),
        "usage": report.usage(),
        "judge_usage": report.judge_usage(),
        "seconds": report.duration().as_secs_f64(),
        "cases": Value::from_iter(report.cases().iter().map(|it| case(it, names))),
    })
}

fn interval(interval: Option<Interval>) -> Value {
    interval.map(|interval| [interval.low, interval.high]).into()
}

fn matrix(matrix: &ConfusionMatrix) -> Value {
    let row = |expected: &String| {
        let got = Value::from_iter(matrix.labels().iter().map(|got| (got, matrix.count(expected, got))));
        json!({"got": got, "unsure": matrix.unsure(expected), "failed": matrix.failed(expected)})
    };
    matrix.labels().iter().map(|expected| (expected, row(expected))).collect()
}

fn case(case: &CaseResult, score_names: &[String]) -> Value {
    let trial = |trial: &Trial| {
        json!({
            "outputs": outputs_as_json(trial),
            "failure": trial.failure(),
            "judge_failure": trial.judge_failure(),
            "seconds": trial.duration().as_secs_f64(),
        })
    };
    json!({
        "name": case.name(),
        "scores": Value::from_iter(score_names.iter().map(|name| (name, case.score(name)))),
        "trials": Value::from_iter(case.trials().iter().map(trial)),
    })
}

fn changes(comparison: &Comparison, score_names: &[String]) -> Value {
    let scores = score_names.iter().filter_map(|name| {
        Some((
            name,
            json!({"difference": comparison.difference(name)?, "interval": interval(comparison.interval(name))}),
        ))
    });
    let cases = comparison.changed_cases().iter();
    let cases = cases.map(|it| json!({"name": it.name, "score": it.score, "before": it.before, "after": it.after}));
    json!({
        "is_regression": comparison.is_regression(),
        "scores": Value::from_iter(scores),
        "changed_cases": Value::from_iter(cases),
    })
}
