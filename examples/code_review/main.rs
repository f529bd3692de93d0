//! A code review by three agents, none of which has a prompt.
//!
//! ```text
//! DEFAULT_MODEL=openai/gpt-4.1 cargo run --example code_review -- path/to/file.py ..
//! ```

mod source;
mod terminal;
#[cfg(test)]
mod tests;
mod workflow;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use flock::prelude::*;
use flock::{BoxError, Context, Engine};

use crate::workflow::{BugAnalysis, CodeReview, Review, SecurityAnalysis};

/// These models find faults in clean code as readily as in faulty code. `benches/quality` measures that.
const TOO_WEAK: &str = "local/huggingfacetb/smollm2";

#[tokio::main]
async fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if !is_strong_enough(&std::env::var("DEFAULT_MODEL").unwrap_or_default()) {
        eprintln!(
            "error: a code review needs a stronger model than the embedded one; name it in DEFAULT_MODEL, such as \
             `DEFAULT_MODEL=openai/gpt-4.1` with its key in OPENAI_API_KEY"
        );
        return ExitCode::FAILURE;
    }
    match review(&paths, Llm::from_env(), &mut io::stdout(), &mut io::stderr()).await {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => error.to_string().lines().for_each(|line| eprintln!("{}", terminal::plain(line))),
    }
    ExitCode::FAILURE
}

fn is_strong_enough(model: &str) -> bool {
    let model = model.trim().to_lowercase();
    !model.is_empty() && !model.starts_with(TOO_WEAK)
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
