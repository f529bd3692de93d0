//! The rows that measure the compiler, on crates generated in the temporary folder.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use crate::{Result, row};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FIELDS: &str = "{ id: u64, title: String, tags: Vec<String>, score: Option<f64> }";

/// A user's crate, which is removed when dropped.
struct Scratch(PathBuf);

impl Scratch {
    fn new(dependencies: &str) -> Result<Self> {
        let scratch = Self(std::env::temp_dir().join(format!("flock-benches-{}", std::process::id())));
        std::fs::create_dir_all(scratch.0.join("src"))?;
        let package = "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]";
        std::fs::write(scratch.0.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependencies}"))?;
        std::fs::copy(format!("{REPOSITORY}/Cargo.lock"), scratch.0.join("Cargo.lock"))?;
        Ok(scratch)
    }

    /// Gives the seconds that cargo took on `source`, and what it printed. A warning is an error.
    fn cargo(&self, source: &str, arguments: &[&str]) -> Result<(f64, String)> {
        std::fs::write(self.0.join("src/main.rs"), source)?;
        let mut cargo = Command::new("cargo");
        cargo.args(arguments).arg("--quiet").current_dir(&self.0);
        let start = Instant::now();
        let output = cargo.env("CARGO_TARGET_DIR", "target").env("CARGO_INCREMENTAL", "0").output()?;
        if !output.status.success() || !output.stderr.is_empty() {
            return Err(format!("cargo {arguments:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok((start.elapsed().as_secs_f64(), String::from_utf8(output.stdout)?))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

fn flock_dependency(default_features: bool) -> String {
    format!("flock-agents = {{ path = {REPOSITORY:?}, default-features = {default_features} }}\n")
}

fn plain_types(count: usize) -> String {
    let derives = "#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]";
    (0..count)
        .map(|n| format!("/// Type {n}.\n{derives}\npub struct T{n} {FIELDS}\n"))
        .chain(["fn main() {}".into()])
        .collect()
}

/// A chain in which every other agent is a fn. The last one only consumes.
///
/// If it `is_secret`, its input has a label, which the check of visibility follows to the end.
fn workflow(count: usize, is_secret: bool) -> String {
    let (labels, visibility) = if is_secret { (", labels(\"care\")", " = Labelled(\"care\")") } else { ("", "") };
    let types = (0..count).map(|n| format!("/// Type {n}.\n#[flock_type]\npub struct T{n} {FIELDS}\n"));
    let name = |n: usize| if n.is_multiple_of(2) { format!("step_{n}") } else { format!("Step{n}") };
    let agents = (0..count).map(|n| {
        let (name, next) = (name(n), n + 1);
        let attribute = if next == count {
            format!("#[agent(consumes(T{n}){labels})]")
        } else {
            format!("#[agent(consumes(T{n}), publishes(T{next}){labels})]")
        };
        let body = format!("T{next} {{ id: input.id, title: input.title.clone(), tags: Vec::new(), score: None }}");
        if n.is_multiple_of(2) {
            format!("{attribute}\nasync fn {name}(input: &T{n}) -> T{next} {{ {body} }}\n")
        } else {
            format!("{attribute}\nstruct {name};\n")
        }
    });
    let (names, last) = ((0..count).map(name).collect::<Vec<_>>().join(", "), count - 1);
    let end = format!(
        "#[workflow(inputs(T0{visibility}), agents({names}), outputs(T{last}))]\nstruct Chain;\nfn main() {{ _ = Chain::builder(); }}"
    );
    ["use flock::prelude::*;\n".into()].into_iter().chain(types).chain(agents).chain([end]).collect()
}

pub(crate) fn check() -> Result<()> {
    let scratch = Scratch::new(&(flock_dependency(false) + "serde = \"1\"\nschemars = \"1\"\n"))?;
    scratch.cargo("fn main() {}", &["check"])?;
    let sources =
        [plain_types(200), workflow(200, false), workflow(1000, false), workflow(200, true), workflow(1000, true)];
    let mut best = [f64::MAX; 5];
    for _ in 0..3 {
        for (source, best) in sources.iter().zip(&mut best) {
            *best = best.min(scratch.cargo(source, &["check"])?.0);
        }
    }
    let [plain, small, large, small_secret, large_secret] = best;
    let compare = |work, time: f64, base: f64| {
        row(work, &format!("{time:.1} s against {base:.1} s"), &format!("{:.2} ×", time / base))
    };
    compare("`cargo check` of 200 types and 200 agents, against plain derives", small, plain);
    compare("The same at 1,000, against 200", large, small);
    compare("`cargo check` of 200 agents that all inherit a secret, against plain derives", small_secret, plain);
    compare("The same at 1,000, against 200", large_secret, small_secret);
    Ok(())
}

pub(crate) fn build() -> Result<()> {
    for (features, default_features) in [("no features", false), ("default features", true)] {
        let scratch = Scratch::new(&flock_dependency(default_features))?;
        let (_, tree) = scratch.cargo("fn main() {}", &["tree", "--prefix=none", "--edges=normal,build"])?;
        let crates: BTreeSet<_> =
            tree.lines().skip(1).map(|line| line.split(' ').take(2).collect::<Vec<_>>()).collect();
        let (seconds, _) = scratch.cargo("fn main() {}", &["build"])?;
        row(&format!("Clean debug build, {features}"), &format!("{} crates, {seconds:.0} s", crates.len()), "");
    }
    Ok(())
}
