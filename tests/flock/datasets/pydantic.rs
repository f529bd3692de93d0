use std::process::Command;

use super::*;

#[test]
#[ignore = "needs pydantic-evals for Python: run scripts/test-services"]
fn pydantic_evals_and_flock_read_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    let python = |step: &str| {
        let mut python = Command::new(std::env::var("FLOCK_TEST_PYTHON").unwrap());
        let output = python.args(["fixtures/pydantic_evals_peer.py", step]).arg(folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let texts: Vec<String> = serde_json::from_slice(&python("write")).unwrap();
    for from in ["yaml", "json"] {
        let cases = Dataset::<(Ticket, Customer), Triage>::open(folder.path().join(format!("theirs.{from}"))).unwrap();
        assert_eq!(Vec::from_iter(cases.iter().map(|case| case.input().0.text.clone())), texts);
        assert_eq!((cases.name(), &names(&cases)[..2]), (Some("desk"), &["first", "Case 2"][..]));
        assert!(cases.notes()[0].ends_with("`ConfusionMatrixEvaluator`, `Contains`, `LLMJudge`, `MaxDuration`"));
        for to in ["yaml", "json"] {
            cases.save(folder.path().join(format!("from_{from}.{to}"))).unwrap();
        }
    }
    let made = Dataset::from_iter(texts.iter().map(|text| (ticket(text), Route::NeedsReview)));
    for to in ["yaml", "json"] {
        made.save(folder.path().join(format!("ours.{to}"))).unwrap();
    }
    python("check");
}
