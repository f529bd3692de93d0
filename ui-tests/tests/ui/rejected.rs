//! Each program in `fail/` has one mistake. `TRYBUILD=overwrite cargo test -p flock-ui-tests` rewrites its `.stderr`.

use std::fs;

#[test]
fn each_mistake_gives_one_error() {
    trybuild::TestCases::new().compile_fail("fail/*/*.rs");

    for folder in fs::read_dir("fail").unwrap().map(|entry| entry.unwrap().path()) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.extension().is_some_and(|extension| extension == "stderr") {
                let (name, text) = (path.display(), fs::read_to_string(&path).unwrap());
                let messages = text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
                assert_eq!(messages.count(), 1, "{name} has more than one message");
                for unstable in ["$RUST", "$CARGO", "other types implement"] {
                    assert!(!text.contains(unstable), "{name} has `{unstable}`, so it would not hold everywhere");
                }
            }
        }
    }
}
