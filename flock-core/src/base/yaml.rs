//! Parses YAML within limits, so that a small file cannot expand to a huge value.

use serde::de::DeserializeOwned;
use serde_saphyr::options::NonFiniteFloatPolicy;

/// Aliases may add this many values and one for each byte of the document, and this much text.
const MAX_REPEATED_VALUES: usize = 100_000;
const MAX_REPEATED_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 64;

/// The error names the line and the column. Only `true` and `false` are booleans, and `007` is text.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Without aliases a document has no more values than bytes, so its size needs no limit besides the caller's.
    let max_values = text.len() + MAX_REPEATED_VALUES;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: 2 * max_values,
            max_events: 4 * max_values,
            max_recorded_anchor_events: 2 * max_values,
            max_aliases: max_values,
            max_anchors: max_values,
            max_merge_keys: max_values,
            max_total_scalar_bytes: text.len() + MAX_REPEATED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max_values },
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match error.to_string() {
        limit if limit.contains("budget breached") || limit.contains("alias replay") => {
            format!("it nests more than {MAX_DEPTH} levels deep, or its aliases repeat too much: {limit}")
        }
        other => other,
    })
}
