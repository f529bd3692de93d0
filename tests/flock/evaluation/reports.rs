//! The intervals and the text of a report.

use flock::Price;

use super::*;

/// From `proportion_confint(right, all, method="wilson")` of statsmodels.
#[tokio::test]
async fn a_share_has_wilsons_interval() {
    for (right, all, expected) in [
        (0, 1, (0.0, 0.793_450_685_622_762_7)),
        (1, 2, (0.094_531_205_734_230_68, 0.905_468_794_265_769_3)),
        (2, 2, (0.342_380_227_506_653, 1.0)),
        (8, 10, (0.490_162_471_536_641_83, 0.943_317_848_545_624_7)),
        (0, 20, (0.0, 0.161_125_158_052_819_4)),
        (81, 263, (0.255_288_519_878_274_2, 0.366_209_576_982_800_04)),
    ] {
        let values: Vec<_> = (0..all).map(|case| f64::from(case < right)).collect();
        assert_interval(report_with(&values).await.interval("s"), expected, 1e-12);
    }
}

/// From `ttest_1samp(values, 0).confidence_interval()` of scipy.
#[tokio::test]
async fn a_number_has_students_interval() {
    for (count, expected) in [
        (2, (79.514_141_711_694_3, 123.985_858_288_305_7)),
        (3, (97.304_664_199_099_11, 106.028_669_134_234_24)),
        (4, (99.001_720_839_145_79, 105.998_279_160_854_21)),
        (5, (100.219_694_167_696_1, 104.980_305_832_303_88)),
        (30, (101.928_975_734_022, 103.137_690_932_644_66)),
        (1001, (102.401_883_045_958_68, 102.598_116_954_041_32)),
    ] {
        let values: Vec<_> = (0..count).map(|case| 100.0 + f64::from(case * 7 % 11) / 2.0).collect();
        assert_interval(report_with(&values).await.interval("s"), expected, 1e-8);
    }
    assert_eq!(report_with(&[0.5]).await.interval("s"), None);
    assert_interval(report_with(&[0.2, 0.9]).await.interval("s"), (0.0, 1.0), 1e-12);
}

#[tokio::test]
async fn the_worst_cases_come_first_and_those_with_a_full_score_are_left_out() {
    let report = report_with(&[4.0, 5.0, 1.0, 4.0]).await;
    let names: Vec<_> = report.worst_cases().iter().map(|case| case.name()).collect();
    assert_eq!(names, ["Case 3", "Case 1", "Case 4"]);
}

#[tokio::test(start_paused = true)]
async fn a_report_prints_scores_matrices_worst_cases_and_costs() {
    let price = Price::per_million_tokens(1000.0, 2000.0);
    let flock = Flock::builder().engine(Model).price("test/m", price).build().await.unwrap();
    let cases = cases([("it crashed", Team::Tech), ("paid twice", Team::Billing)]);
    let text = r#"sorter on 2 cases, 2 times each

score   mean    95% interval
match  0.500  0.095 to 0.905

Triage.team
expected \ got  Billing  Tech  (failed)
Billing               0     2         0
Tech                  0     2         0

the worst cases
  Case 2: match 0.00
    input     {"text":"paid twice"}
    expected  "Billing"
    got       {"team":"Tech","note":null}

4 model calls, 240 tokens in and 160 out, cost 0.5600
1.0s in all; the median case took 1.0s, and the slowest 1.0s"#;
    assert_eq!(flock.evaluate(Sorter, &cases).repeats(2).await.unwrap().to_string(), text);
}

#[tokio::test]
async fn no_text_of_a_case_or_a_model_controls_the_terminal() {
    const HOSTILE: &str = "\u{1b}[2J\u{9b}0m\r\u{7}\u{202e}\nno regression";
    let output = Triage { team: Team::Tech, note: Some(HOSTILE.repeat(1000)) };
    let script = Scripted::new().fail(Sorter, HOSTILE).reply(Sorter, output);
    let flock = Flock::builder().engine(script).build().await.unwrap();
    let cases = cases([(HOSTILE, HOSTILE); 2]);
    let report = flock.evaluate(Sorter, &cases).score(HOSTILE, |_, _| 0.5).await.unwrap();
    let better = flock.evaluate(sort, &cases).score(HOSTILE, |_, _| 1).await.unwrap();
    let text = format!("{report}\n{}", report.compare(&better).unwrap());
    assert!(text.chars().all(|c| matches!(c, ' '..='~' | '\n' | '…' | 'µ')), "{text:?}");
    assert!(text.lines().all(|line| line.len() < 250 && !line.starts_with("no regression")), "{text}");
}
