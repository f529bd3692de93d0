//! Each program in `first-error/` has one mistake that the derives report too, in words that are not Flock's.
//!
//! trybuild compares the whole output, so this test runs cargo itself. A `.stderr` holds only the first error, and
//! `TRYBUILD=overwrite` rewrites it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_first_error_names_the_fix() {
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("first-error");
    create_package(&package);

    for path in fs::read_dir("first-error").unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "rs") {
            let actual = first_error(&package, &path);
            let snapshot = path.with_extension("stderr");
            if env::var_os("TRYBUILD").is_some_and(|mode| mode == "overwrite") {
                fs::write(&snapshot, &actual).unwrap();
            }
            assert_eq!(actual, fs::read_to_string(&snapshot).unwrap(), "{}", path.display());
        }
    }
}

/// Writes a user's package, without its `main.rs`.
fn create_package(package: &Path) {
    let manifest = format!(
        "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n[profile.dev]\ndebug = false\n\
         [dependencies]\nflock-agents = {{ path = {REPOSITORY:?}, default-features = false }}\n"
    );
    fs::create_dir_all(package.join("src")).expect("the target folder is writable");
    fs::write(package.join("Cargo.toml"), manifest).expect("the target folder is writable");
    fs::copy(format!("{REPOSITORY}/Cargo.lock"), package.join("Cargo.lock")).expect("the repository has a lock file");
}

/// The first error for `program`, without the closing note that quotes Flock's own source.
fn first_error(package: &Path, program: &Path) -> String {
    // Not `fs::copy`, which may keep a modification time that cargo takes for unchanged.
    let source = fs::read(program).expect("the program is readable");
    fs::write(package.join("src/main.rs"), source).expect("the target folder is writable");
    let output = Command::new(env!("CARGO"))
        .args(["check", "--quiet", "--offline", "--color=never", "--target-dir=target"])
        .current_dir(package)
        .output()
        .expect("cargo starts");
    let stderr = String::from_utf8_lossy(&output.stderr);
    let from_first_error = stderr.lines().skip_while(|line| !line.starts_with("error"));
    let lines = from_first_error.take_while(|line| !line.is_empty() && !line.starts_with("note: required by a bound"));
    lines.map(|line| format!("{line}\n")).collect()
}
