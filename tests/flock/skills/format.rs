//! Which skills are valid, by the specification and by its reference validator.

use std::process::Command;

use super::*;

/// The name of its folder, its `SKILL.md`, and a part of the error if it is invalid.
type Case = (String, String, Option<&'static str>);

const BAD_NAME: Option<&str> = Some("must be lower-case letters and digits");

fn cases() -> Vec<Case> {
    let named = |folder: &str, name: &str, error| {
        (folder.to_owned(), format!("---\nname: {name}\ndescription: Helps.\n---\nBody"), error)
    };
    let same = |name: &str, error| named(name, name, error);
    let with = |fields: &str, error| ("tax".to_owned(), format!("---\nname: tax\n{fields}\n---\nBody"), error);
    let also = |fields: &str, error| with(&format!("description: Helps.\n{fields}"), error);
    let whole = |text: &str, error| ("tax".to_owned(), text.to_owned(), error);
    vec![
        same("a", None),
        same("tax-form-7", None),
        same("2024", None),
        same("true", None),
        same("налог", None),
        same("税金", None),
        same(&"é".repeat(64), None),
        named("cafe\u{301}", "caf\u{e9}", None),
        named("caf\u{e9}", "cafe\u{301}", None),
        named("tax", "' tax '", None),
        same(&"a".repeat(65), Some("its `name` has 65 characters")),
        same("Tax", BAD_NAME),
        same("Налог", BAD_NAME),
        same("-tax", BAD_NAME),
        same("tax-", BAD_NAME),
        same("tax--form", BAD_NAME),
        same("tax_form", BAD_NAME),
        same("tax form", BAD_NAME),
        same("tax.form", BAD_NAME),
        named("tax", "../tax", BAD_NAME),
        named("tax", "duty", Some("must be that of its folder")),
        named("tax", "", Some("needs a `name`")),
        named("tax", "\n  - tax", Some("front matter is invalid")),
        with(&format!("description: {}", "é".repeat(1024)), None),
        with("description: \"Use when: taxes\"", None),
        with("description: >\n  Two\n  lines", None),
        with("description: |\n  Two\n  lines", None),
        with("description: 42", None),
        with("# A comment\ndescription: Helps. # Another", None),
        with(&format!("description: {}", "a".repeat(1025)), Some("its `description` has 1025 characters")),
        with("license: MIT", Some("needs a `description`")),
        with("description:", Some("needs a `description`")),
        with("description: '  '", Some("needs a `description`")),
        with("description: Use when: taxes", Some("line 3, column 22; put a text that has a colon in quotes")),
        with("description: \"Open", Some("front matter is invalid")),
        with("description:\n  short: Helps.", Some("front matter is invalid")),
        also("license: MIT\nallowed-tools: Bash(jq:*) Read\nmetadata:\n  author: us\n  version: 1.0", None),
        also("allowed-tools:\n  - Read", None),
        also(&format!("compatibility: {}", "a".repeat(500)), None),
        also(&format!("compatibility: {}", "a".repeat(501)), Some("its `compatibility` has 501 characters")),
        also("compatibility:\n  - git", Some("front matter is invalid")),
        also("version: 2", Some("unknown field `version`")),
        also("description: Again.", Some("front matter is invalid")),
        whole("---\nname: tax\ndescription: Helps.\n---", None),
        whole("---\r\nname: tax\r\ndescription: Helps.\r\n---\r\nBody\r\n", None),
        whole("---\nname: tax\ndescription: Helps.\n---\nAbove\n---\nBelow", None),
        whole("", Some("its first line must be `---`")),
        whole("# Tax", Some("its first line must be `---`")),
        whole("\n---\nname: tax\ndescription: Helps.\n---", Some("its first line must be `---`")),
        whole("---\nname: tax\ndescription: Helps.\n", Some("does not end with a line of `---`")),
        whole("---\n---\nBody", Some("its front matter")),
        whole("---\n- tax\n---", Some("front matter is invalid")),
        whole("---\nName: tax\nDescription: Helps.\n---", Some("unknown field `Name`")),
        whole("---\ndescription: Helps.\n---", Some("needs a `name`")),
    ]
}

/// Valid YAML in a valid skill, which the reference validator refuses.
fn cases_beyond_the_reference() -> Vec<Case> {
    let texts = [
        "\u{feff}---\nname: tax\ndescription: Helps.\n---",
        "---\nname: tax\ndescription: Helps.\nmetadata: { author: us }\n---",
        "---\ndescription: Helps --- a lot.\nname: tax\n---",
    ];
    texts.map(|text| ("tax".to_owned(), text.to_owned(), None)).into()
}

fn saved((name, text, _): &Case) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, &format!("{name}/SKILL.md"), text);
    folder
}

#[test]
fn a_skill_opens_if_it_follows_the_specification() {
    for case @ (_, text, expected) in &[cases(), cases_beyond_the_reference()].concat() {
        match (Skills::open(saved(case)).map_err(|error| error.to_string()), expected) {
            (Ok(_), None) => {}
            (Err(error), Some(expected)) if error.contains(expected) && error.contains("SKILL.md: ") => {}
            (outcome, _) => panic!("{text:?} gave {outcome:?}"),
        }
    }
}

#[test]
#[ignore = "needs the Python package skills-ref"]
fn the_reference_validator_agrees() {
    let python = std::env::var("FLOCK_TEST_PYTHON").expect("scripts/test-services sets this");
    // Whether the reference takes the skill, and whether Flock does.
    let verdicts = |case: &Case| {
        let folder = saved(case);
        let skill = folder.path().join(&case.0);
        let output = Command::new(&python).args(["-m", "skills_ref.cli", "validate"]).arg(&skill).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || errors.starts_with("Validation failed"), "{errors}");
        (output.status.success(), Skills::open(skill).is_ok())
    };
    for case in cases() {
        assert_eq!(verdicts(&case), (case.2.is_none(), case.2.is_none()), "{case:?}");
    }
    for case in cases_beyond_the_reference() {
        assert_eq!(verdicts(&case), (false, true), "{case:?}");
    }
}
