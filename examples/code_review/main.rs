//! A code review by three agents, none of which has a prompt.
//!
//! ```text
//! cargo run --release --features local --example code_review -- path/to/file.py ..
//! DEFAULT_MODEL=openai/gpt-4.1 cargo run --example code_review -- path/to/file.py ..
//! ```

mod source;
mod terminal;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use flock::prelude::*;
use flock::{BoxError, Context, Engine};

const EMBEDDED_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

#[flock_type]
struct SourceFile {
    extension: Option<String>,
    code: String,
}

// The bounds keep the embedded model brief: on a processor it writes a few words a second.

#[flock_type]
struct Finding {
    /// The name of the function.
    #[flock(length(max = 40))]
    function: String,
    /// What is wrong with it, in one short sentence.
    #[flock(length(max = 200))]
    problem: String,
}

#[flock_type]
struct BugAnalysis {
    /// Places where the code computes a wrong result or crashes.
    #[flock(length(max = 2))]
    bugs: Vec<Finding>,
}

#[flock_type]
struct SecurityAnalysis {
    /// Injection, unsafe handling of input, leaked secrets and the like. Name the kind of attack.
    #[flock(length(max = 2))]
    vulnerabilities: Vec<Finding>,
}

#[flock_type]
enum Verdict {
    /// A bug or a vulnerability was found.
    RequestChanges,
    /// Both lists are empty.
    Approve,
}

#[flock_type]
struct Review {
    /// What the author should fix, in one or two sentences.
    #[flock(length(min = 1, max = 300))]
    summary: String,
    verdict: Verdict,
}

/// Finds logic errors in source code.
#[agent(consumes(SourceFile), publishes(BugAnalysis))]
struct BugDetector;

/// Finds security vulnerabilities in source code.
#[agent(consumes(SourceFile), publishes(SecurityAnalysis))]
struct SecurityAuditor;

/// Sums up the findings about a file, and requests changes if there are any.
#[agent(consumes(BugAnalysis, SecurityAnalysis), publishes(Review))]
struct Reviewer;

#[workflow(inputs(SourceFile), agents(BugDetector, SecurityAuditor, Reviewer), outputs(Review))]
struct CodeReview;

#[tokio::main]
async fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let has_default = std::env::var_os("DEFAULT_MODEL").is_some_and(|model| !model.is_empty());
    if !has_default && !cfg!(feature = "local") {
        eprintln!(
            "error: no model is chosen; add `--release --features local` to run one in this process, with no key, \
             or set DEFAULT_MODEL to a hosted one such as `openai/gpt-4.1`"
        );
        return ExitCode::FAILURE;
    }
    let llm = if has_default { Llm::from_env() } else { Llm::new(EMBEDDED_MODEL) };
    match review(&paths, llm, &mut io::stdout(), &mut io::stderr()).await {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => error.to_string().lines().for_each(|line| eprintln!("{}", terminal::plain(line))),
    }
    ExitCode::FAILURE
}

/// Whether every file got its review.
async fn review(
    paths: &[PathBuf],
    engine: impl Engine,
    out: &mut impl Write,
    errors: &mut impl Write,
) -> Result<bool, BoxError> {
    let mut files = Vec::new();
    for path in paths {
        match source::read(path) {
            Ok(file) => files.push((path.display().to_string(), file)),
            Err(reason) => terminal::error(errors, &path.display().to_string(), &reason)?,
        }
    }
    let mut all_reviewed = files.len() == paths.len();
    if paths.is_empty() {
        files.push(("built-in sample".to_owned(), source::sample()));
    } else if files.is_empty() {
        return Ok(false);
    }

    // Without context the reviewer reads only the findings, and not the whole file again.
    let flock = CodeReview::builder().engine(engine).context(Context::none()).build().await?;
    // Each publish starts a cascade, and the reviewer pairs only analyses of the same one.
    let mut cascades = Vec::new();
    for (name, file) in files {
        cascades.push((name, flock.publish(file).await?.correlation_id().clone()));
    }
    let outcome = flock.run_until_idle().await;
    let report = outcome.as_ref().unwrap_or_else(|failed| failed.report());

    let bugs = flock.get_by_type::<BugAnalysis>().await?;
    let security = flock.get_by_type::<SecurityAnalysis>().await?;
    let reviews = flock.get_by_type::<Review>().await?;
    for (name, id) in &cascades {
        match (of(&reviews, id), of(&bugs, id), of(&security, id)) {
            (Some(review), Some(bugs), Some(security)) => terminal::review(out, name, review, bugs, security)?,
            _ => all_reviewed = false,
        }
        for failure in report.failures().iter().filter(|failure| failure.correlation_id() == id) {
            terminal::error(errors, name, &failure.to_string())?;
        }
    }
    Ok(all_reviewed)
}

fn of<'a, T: FlockType>(artifacts: &'a [Artifact<T>], cascade: &flock::CorrelationId) -> Option<&'a T> {
    artifacts.iter().find(|artifact| artifact.correlation_id() == cascade).map(|artifact| &**artifact)
}
