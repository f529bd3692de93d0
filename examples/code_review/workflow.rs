//! The types and the three agents.

use flock::prelude::*;

#[flock_type]
pub(crate) struct SourceFile {
    pub(crate) extension: Option<String>,
    pub(crate) code: String,
}

#[flock_type]
pub(crate) struct Finding {
    /// The name of the function.
    #[flock(length(max = 40))]
    pub(crate) function: String,
    /// What is wrong with it, in one short sentence.
    #[flock(length(max = 200))]
    pub(crate) problem: String,
}

#[flock_type]
pub(crate) struct BugAnalysis {
    /// Places where the code computes a wrong result or crashes.
    #[flock(length(max = 2))]
    pub(crate) bugs: Vec<Finding>,
}

#[flock_type]
pub(crate) struct SecurityAnalysis {
    /// Injection, unsafe handling of input, leaked secrets and the like. Name the kind of attack.
    #[flock(length(max = 2))]
    pub(crate) vulnerabilities: Vec<Finding>,
}

#[flock_type]
pub(crate) enum Verdict {
    /// A bug or a vulnerability was found.
    RequestChanges,
    /// Both lists are empty.
    Approve,
}

#[flock_type]
pub(crate) struct Review {
    /// What the author should fix, in one or two sentences.
    #[flock(length(min = 1, max = 300))]
    pub(crate) summary: String,
    pub(crate) verdict: Verdict,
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
pub(crate) struct CodeReview;
