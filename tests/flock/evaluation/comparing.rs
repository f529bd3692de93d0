//! Comparing a report with another, and with a saved baseline.

use std::fs;

use flock::eval::Baseline;

use super::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/baseline-1.json");

#[tokio::test]
async fn any_drop_is_a_regression_unless_it_is_tolerated() {
    let (full, half) = (report_with(&[1.0, 1.0]).await, report_with(&[1.0, 0.0]).await);
    let comparison = half.compare(&full).unwrap();
    let text = "\
against the baseline, on 2 cases

score  before  after  change     95% interval
s       1.000  0.500  -0.500  -1.000 to 0.563  may be chance

the cases that changed
  Case 2: s from 1.00 to 0.00

regression in s";
    assert_eq!((comparison.to_string(), comparison.is_regression()), (text.to_owned(), true));
    let is_regression = |tolerance| comparison.clone().tolerance(tolerance).map(|it| it.is_regression()).ok();
    assert_eq!([0.49, 0.5, -0.1, f64::NAN].map(is_regression), [Some(true), Some(false), None, None]);
    assert!(!full.compare(&half).unwrap().is_regression() && !full.compare(&full).unwrap().is_regression());
}

#[tokio::test]
async fn rounding_is_no_regression() {
    let (forwards, backwards) = (report_with(&[0.1, 0.2, 0.3]).await, report_with(&[0.3, 0.2, 0.1]).await);
    assert_ne!(forwards.mean("s"), backwards.mean("s"));
    let comparison = backwards.compare(&forwards).unwrap();
    assert_eq!((comparison.is_regression(), comparison.difference("s")), (false, Some(0.0)));
    let changed: Vec<_> = comparison.changed_cases().iter().map(|case| (&*case.name, case.after)).collect();
    assert_eq!(changed, [("Case 3", 0.1), ("Case 1", 0.3)]);
    let dropped = report_with(&[0.7]).await.compare(&report_with(&[0.8]).await).unwrap();
    assert!(!dropped.tolerance(0.1).unwrap().is_regression());
}

#[tokio::test]
async fn differences_are_paired() {
    // What the R package contingencytables gives for this table with `Wald_CI_BonettPrice_paired_2x2`.
    let table = [((1.0, 1.0), 59), ((1.0, 0.0), 6), ((0.0, 1.0), 16), ((0.0, 0.0), 80)];
    let (after, before): (Vec<f64>, Vec<f64>) = table.into_iter().flat_map(|(pair, count)| vec![pair; count]).unzip();
    let comparison = report_with(&after).await.compare(&report_with(&before).await).unwrap();
    assert_interval(comparison.interval("s"), (-0.1195, -0.0032), 0.00005);
    assert!(!comparison.to_string().contains("may be chance"));

    // From `ttest_rel(after, before).confidence_interval()` of scipy.
    let before = report_with(&[3.0, 4.5, 2.0, 5.0, 4.0, 3.5]).await;
    let comparison = report_with(&[3.5, 4.5, 3.0, 4.5, 5.0, 4.75]).await.compare(&before).unwrap();
    assert_interval(comparison.interval("s"), (-0.170_417_496_875_965_2, 1.253_750_830_209_298_3), 1e-9);
}

#[tokio::test]
async fn the_cases_must_be_the_same_in_any_order_and_no_score_may_go() {
    let flock = empty_flock().await;
    let evaluate = async |pairs: &[(&'static str, Team)]| flock.evaluate(sort, &cases(pairs.to_vec())).await.unwrap();
    let (right, wrong) = (("bug", Team::Tech), ("bill", Team::Tech));
    let baseline = evaluate(&[right, right, wrong]).await;
    assert!(evaluate(&[wrong, right, right]).await.compare(&baseline).unwrap().changed_cases().is_empty());
    for (pairs, why) in [
        (&[right, wrong][..], r#"(1 case only in the baseline, such as "Case 2")"#),
        (&[right, right, wrong, wrong], r#"(1 case new or changed, such as "Case 4")"#),
        (&[right, right, ("bill", Team::Billing)], r#"(1 case new or changed, such as "Case 3"; 1 case only"#),
        (&[right, ("crash", Team::Tech), wrong], r#"(1 case new or changed, such as "Case 2"; 1 case only"#),
    ] {
        let error = evaluate(pairs).await.compare(&baseline).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    let renamed = flock.evaluate(sort, &cases([right, right, wrong])).score("team", |_, _| true).await.unwrap();
    assert!(renamed.compare(&baseline).unwrap_err().to_string().starts_with(r#"the baseline has the score "match""#));
}

async fn fixture_report() -> Report {
    let cases = cases([("bug", triage(Team::Tech)), ("bill", triage(Team::Tech)), ("fail", triage(Team::Billing))]);
    let flock = empty_flock().await;
    let evaluation = flock.evaluate(sort, &cases).score("team", |expected, got| expected.team == got.team);
    evaluation.score_with_input("length", |ticket, _, _| ticket.text.len()).await.unwrap()
}

#[tokio::test]
async fn a_baseline_of_version_1_is_read_and_written() {
    let report = fixture_report().await;
    let comparison = report.compare(Baseline::open(FIXTURE).unwrap()).unwrap();
    assert_eq!((comparison.changed_cases(), comparison.difference("length")), (&[][..], Some(0.0)));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.json");
    fs::write(&path, "an earlier one").unwrap();
    report.save(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), fs::read_to_string(FIXTURE).unwrap());
    assert!(matches!(report.save(folder.path().join("missing/baseline.json")), Err(Error::File { .. })));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_damaged_baseline_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.json");
    let open = |text: String| {
        fs::write(&path, text).unwrap();
        Baseline::open(&path)
    };
    let good = fs::read_to_string(FIXTURE).unwrap();
    assert!(open(format!("\u{feff}{}", good.replace('\n', "\r\n"))).is_ok());
    for (text, why) in [
        (good[..100].to_owned(), "EOF while parsing"),
        ("[]".to_owned(), "it has no `version`"),
        (good.replace(r#""version": 1"#, r#""version": 2"#), "it has version 2, and this Flock reads version 1"),
        (good.replace(r#""team": 1.0"#, r#""team": 7.0"#), r#""Case 1" has no valid score "team""#),
        (good.replace(r#""length": 4.0,"#, ""), r#""Case 2" has no valid score "length""#),
        (good.replace("fingerprint", "print"), "cases[0]: missing field `fingerprint`"),
        (json!({ "version": 1, "subject": "", "scores": [], "cases": [] }).to_string(), "it has no scores"),
    ] {
        let error = open(text).unwrap_err().to_string();
        assert!(error.starts_with("cannot read the baseline") && error.contains(why), "{error}");
    }
}
