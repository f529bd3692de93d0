//! Tracks the JSON written so far, and which string, number and containers are open at its end.

#[derive(Clone, Default)]
pub(super) struct PartialJson {
    text: Vec<u8>,
    /// The offset in `text` of the open string's content.
    string_start: Option<usize>,
    /// Whether the last byte is a backslash that escapes the next.
    in_escape: bool,
    /// The open containers, outermost first.
    containers: Vec<Container>,
}

/// An open array or object. An object's items are its `"key": value` pairs.
#[derive(Clone)]
struct Container {
    is_array: bool,
    /// The offset in the text of each item.
    item_starts: Vec<usize>,
}

/// The items so far of an open array or object.
pub(super) struct OpenContainer<'a> {
    pub(super) is_array: bool,
    pub(super) items: Vec<&'a [u8]>,
}

impl PartialJson {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.text.push(byte);
            let next = self.text.len();
            match (self.string_start, byte) {
                (Some(_), _) if self.in_escape => self.in_escape = false,
                (Some(_), b'\\') => self.in_escape = true,
                (Some(_), b'"') => self.string_start = None,
                (None, b'"') => self.string_start = Some(next),
                (None, b'[' | b'{') => {
                    self.containers.push(Container { is_array: byte == b'[', item_starts: vec![next] })
                }
                (None, b']' | b'}') => {
                    self.containers.pop();
                }
                (None, b',') => {
                    if let Some(container) = self.containers.last_mut() {
                        container.item_starts.push(next);
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// The content so far of the open string.
    pub(super) fn open_string(&self) -> Option<&[u8]> {
        self.string_start.map(|start| &self.text[start..])
    }

    pub(super) fn depth(&self) -> usize {
        self.containers.len()
    }

    /// How many digits the open number ends in.
    pub(super) fn trailing_digits(&self) -> usize {
        if self.string_start.is_some() {
            0
        } else {
            self.text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count()
        }
    }

    /// The innermost open container. `None` while a string is open.
    pub(super) fn open_container(&self) -> Option<OpenContainer<'_>> {
        if self.string_start.is_some() {
            return None;
        }
        let Container { is_array, item_starts } = self.containers.last()?;
        // An item ends at the comma before the next item, or at the end of the text.
        let item_ends = item_starts.iter().skip(1).map(|next_start| next_start - 1).chain([self.text.len()]);
        let items = item_starts.iter().zip(item_ends).map(|(&start, end)| self.text[start..end].trim_ascii());
        Some(OpenContainer { is_array: *is_array, items: items.collect() })
    }
}
