use std::path::Path;

use super::*;
use crate::workflow::{Finding, SourceFile, Verdict};

/// Reports each file's code as its bug, and fails on the code `fail`.
async fn scripted(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let reply = EngineReply::new();
    Ok(match (request.contract().agent(), request.input::<SourceFile>()) {
        ("bug_detector", Ok(file)) if file.code == "fail" => return Err("no luck".into()),
        ("bug_detector", Ok(file)) => {
            reply.with(BugAnalysis { bugs: vec![Finding { function: "f".into(), problem: file.code.clone() }] })
        }
        ("security_auditor", _) => reply.with(SecurityAnalysis { vulnerabilities: Vec::new() }),
        _ => {
            let summary = request.input::<BugAnalysis>()?.bugs[0].problem.clone();
            reply.with(Review { summary, verdict: Verdict::Approve })
        }
    })
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    std::fs::write(folder.join(name), bytes).unwrap();
    folder.join(name)
}

#[tokio::test]
async fn each_review_stands_beside_its_file_whatever_becomes_of_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let huge = vec![b'x'; source::MAX_BYTES + 1];
    let files: [(_, &[u8]); 6] = [
        ("a", b"one"),
        ("empty", b" \n"),
        ("binary", b"\0\x01"),
        ("huge", &huge),
        ("f", b"fail"),
        ("b", b"\x1b[2J\ntwo"),
    ];
    let mut paths = files.map(|(name, bytes)| write(folder.path(), name, bytes)).to_vec();
    paths.push(folder.path().join("missing"));

    let (mut out, mut errors) = (Vec::new(), Vec::new());
    assert!(!review(&paths, scripted, &mut out, &mut errors).await.unwrap());
    let prefix = folder.path().join("").display().to_string();
    let [out, errors] = [out, errors].map(|bytes| String::from_utf8(bytes).unwrap().replace(&prefix, ""));
    assert_eq!(out, "a: approved\n  one\n  - bug in f: one\nb: approved\n   [2J two\n  - bug in f:  [2J two\n");
    for reason in
        ["empty: the file is empty", "binary: the file is binary", "huge: the file is larger", "missing: cannot"]
    {
        assert!(errors.contains(reason), "{errors}");
    }
    assert!(errors.lines().any(|line| line.starts_with("error: f: ") && line.contains("no luck")), "{errors}");
}

#[tokio::test]
async fn with_no_path_the_sample_is_reviewed() {
    let mut out = Vec::new();
    assert!(review(&[], scripted, &mut out, &mut io::sink()).await.unwrap());
    assert!(out.starts_with(b"built-in sample: approved\n  def add"));
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for bytes in [&b"a\r\nb"[..], b"a\rb", b"\xef\xbb\xbfa\nb", b"\xff\xfea\0\n\0b\0"] {
        assert_eq!(source::read(&write(folder.path(), "x.py", bytes)).unwrap().code, "a\nb");
    }
}

#[test]
fn the_embedded_model_is_not_trusted_with_a_review() {
    let models = ["", " ", "local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "openai/gpt-4.1", "local/./my-larger-model"];
    assert_eq!(models.map(is_strong_enough), [false, false, false, true, true]);
}
