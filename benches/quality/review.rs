//! The code review on the embedded model, for as many clean files as faulty ones.

use flock::eval::Dataset;
use flock::prelude::*;
use flock::{BoxError, Context};

use crate::code_review::{CodeReview, SourceFile, Verdict};
use crate::desk::MODEL;

pub(crate) async fn measure() -> Result<(), BoxError> {
    let files = Dataset::<SourceFile, Verdict>::from_json_lines(include_str!("reviews.jsonl"))?;
    let flock = CodeReview::builder().engine(Llm::new(MODEL)).context(Context::none()).build().await?;
    println!("{}", flock.evaluate(CodeReview, &files).concurrency(1).await?);
    Ok(())
}
