//! The shape of the JSON written so far: which string, number and containers are open.

#[derive(Clone, Default)]
pub(super) struct Outline {
    text: Vec<u8>,
    /// Where the content of the open string starts.
    string: Option<usize>,
    escaped: bool,
    containers: Vec<Container>,
}

/// An open list or object. An object's items are its `"key": value` pairs.
#[derive(Clone)]
struct Container {
    is_list: bool,
    /// Where each item starts.
    items: Vec<usize>,
}

impl Outline {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.text.push(byte);
            let next = self.text.len();
            match (self.string, byte) {
                (Some(_), _) if self.escaped => self.escaped = false,
                (Some(_), b'\\') => self.escaped = true,
                (Some(_), b'"') => self.string = None,
                (None, b'"') => self.string = Some(next),
                (None, b'[' | b'{') => self.containers.push(Container { is_list: byte == b'[', items: vec![next] }),
                (None, b']' | b'}') => drop(self.containers.pop()),
                (None, b',') => self.containers.last_mut().into_iter().for_each(|open| open.items.push(next)),
                _ => {}
            }
        }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// The content so far of the open string.
    pub(super) fn string(&self) -> Option<&[u8]> {
        self.string.map(|start| &self.text[start..])
    }

    pub(super) fn depth(&self) -> usize {
        self.containers.len()
    }

    /// How many digits the open number ends in.
    pub(super) fn digits(&self) -> usize {
        if self.string.is_some() { 0 } else { self.text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count() }
    }

    /// The items of the innermost container and the byte that closes it, unless a string is open.
    pub(super) fn items(&self) -> Option<(Vec<&[u8]>, u8)> {
        let open = self.containers.last().filter(|_| self.string.is_none())?;
        let ends = open.items.iter().skip(1).map(|next| next - 1).chain([self.text.len()]);
        let items = open.items.iter().zip(ends).map(|(&start, end)| self.text[start..end].trim_ascii());
        Some((items.collect(), if open.is_list { b']' } else { b'}' }))
    }
}
