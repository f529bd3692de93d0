//! Sums up the model calls that a caller may see.

use std::collections::HashMap;
use std::iter::Sum;

use rusqlite::Connection;

/// What some model calls have used.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Tokens {
    /// The calls for which a provider has given a count. The figures below are theirs.
    pub counted_calls: u32,
    /// The calls that were cut short, or for which it has given none.
    pub uncounted_calls: u32,
    /// The counted calls whose model has no price.
    pub unpriced_calls: u32,
    pub input: u64,
    pub output: u64,
    pub cost: f64,
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            counted_calls: sum.counted_calls + part.counted_calls,
            uncounted_calls: sum.uncounted_calls + part.uncounted_calls,
            unpriced_calls: sum.unpriced_calls + part.unpriced_calls,
            input: sum.input.saturating_add(part.input),
            output: sum.output.saturating_add(part.output),
            cost: sum.cost + part.cost,
        })
    }
}

/// By the span id of each run in the trace that has called a model.
pub(super) fn by_run(view: &Connection, trace_id: &str) -> rusqlite::Result<HashMap<String, Tokens>> {
    // `total`, since `sum` fails on an overflow.
    let sql = r#"
        SELECT coalesce(parent_id, ''), count(read), count(uncounted), count(read) - count(cost),
            total(read), total(written), total(cost)
        FROM (
            SELECT parent_id, attributes ->> '$."gen_ai.usage.input_tokens"' AS read,
                attributes ->> '$."gen_ai.usage.output_tokens"' AS written,
                attributes ->> '$."flock.usage.cost"' AS cost, attributes ->> '$."flock.usage.uncounted"' AS uncounted
            FROM visible WHERE trace_id = ? AND kind = 'model')
        GROUP BY parent_id"#;
    let mut statement = view.prepare_cached(sql)?;
    let runs = statement.query_map([trace_id], |row| {
        let (run, counted_calls, uncounted_calls, unpriced_calls, input, output, cost) = row.try_into()?;
        let [input, output] = [input, output].map(|tokens: f64| tokens as u64);
        Ok((run, Tokens { counted_calls, uncounted_calls, unpriced_calls, input, output, cost }))
    })?;
    runs.collect()
}
