//! Python Flock's partition key, which is stored as a tag.

const PREFIX: &str = "partition:";

pub(crate) fn to_tag(key: &str) -> String {
    format!("{PREFIX}{key}")
}

pub(crate) fn is_tag(tag: &str) -> bool {
    tag.starts_with(PREFIX)
}

/// Removes the first tag that holds a partition key, and gives that key.
pub(crate) fn take_key(tags: &mut Vec<String>) -> Option<String> {
    let position = tags.iter().position(|tag| is_tag(tag))?;
    Some(tags.remove(position).split_off(PREFIX.len()))
}
