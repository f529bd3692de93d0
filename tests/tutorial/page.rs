//! Reads the tutorial by its own rule: an item in a `rust` block replaces the item of the same name, or else is new.

pub(crate) const PAGE: &str = include_str!("../../docs/tutorial.md");

/// A `console` block, and the program that the reader has on reaching it.
pub(crate) struct Stage {
    pub(crate) items: Vec<String>,
    pub(crate) console: &'static str,
}

pub(crate) fn stages() -> Vec<Stage> {
    let mut program: Vec<String> = Vec::new();
    let mut stages = Vec::new();
    for block in PAGE.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n') {
            Some(("rust", code)) => {
                for item in items(code) {
                    match program.iter_mut().find(|old| name(old) == name(&item)) {
                        Some(old) => *old = item,
                        None => program.push(item),
                    }
                }
            }
            Some(("console", console)) => stages.push(Stage { items: program.clone(), console }),
            _ => {}
        }
    }
    stages
}

/// An item ends at a blank line after which the text is not indented.
pub(crate) fn items(code: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for paragraph in code.trim().split("\n\n") {
        match items.last_mut() {
            Some(item) if paragraph.starts_with(' ') => *item = format!("{item}\n\n{paragraph}"),
            _ => items.push(paragraph.to_owned()),
        }
    }
    items
}

/// What tells an item from the others, such as `async fn main`.
fn name(item: &str) -> Option<&str> {
    let head = item.lines().find(|line| line.starts_with(char::is_alphabetic))?;
    head.split(['(', '{', ';']).next().map(str::trim)
}
