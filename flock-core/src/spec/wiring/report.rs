//! Puts problems into words without allocating.

/// The token of `#[workflow(..)]` that a problem is shown on, by its position in its list.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Site {
    Input(usize),
    Agent(usize),
    Output(usize),
    /// None, because `#[agent]` has made the problem a compile error already.
    Elsewhere,
}

/// Stands between two sentences. No UTF-8 text contains it.
const SEPARATOR: u8 = 0xff;

pub(super) struct Report<'a> {
    text: &'a mut [u8],
    /// Counts on past the end of `text`, to tell how much room is needed.
    len: usize,
    first: Option<Site>,
    first_only: bool,
    muted: bool,
    /// Of each problem, as far as there is room.
    sites: &'a mut [Site],
    count: usize,
}

impl<'a> Report<'a> {
    pub(super) const fn of_first(text: &'a mut [u8]) -> Self {
        Self { text, len: 0, first: None, first_only: true, muted: false, sites: &mut [], count: 0 }
    }

    pub(super) const fn of_all(text: &'a mut [u8], sites: &'a mut [Site]) -> Self {
        Self { first_only: false, sites, ..Self::of_first(text) }
    }

    /// Whether further problems would be left out, so that looking for them is wasted.
    pub(super) const fn is_closed(&self) -> bool {
        self.first_only && self.first.is_some()
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Starts the sentence of a new problem, as [`append`](Self::append) continues it.
    pub(super) const fn add(&mut self, site: Site, template: &str, words: &[&str]) {
        self.muted = self.is_closed();
        match self.first {
            None => self.first = Some(site),
            Some(_) if self.muted => {}
            Some(_) => self.push(SEPARATOR),
        }
        if self.count < self.sites.len() {
            self.sites[self.count] = site;
        }
        self.count += 1;
        self.append(template, words);
    }

    /// Writes `template` with each `{0}` to `{9}` replaced by that one of `words`.
    pub(super) const fn append(&mut self, template: &str, words: &[&str]) {
        let mut rest = template.as_bytes();
        while !self.muted {
            rest = match rest {
                [b'{', digit @ b'0'..=b'9', b'}', rest @ ..] => {
                    each!(byte in words[(*digit - b'0') as usize].as_bytes() => { self.push(*byte) });
                    rest
                }
                [byte, rest @ ..] => {
                    self.push(*byte);
                    rest
                }
                [] => break,
            };
        }
    }

    /// Writes "`a`", or "`a` or `b`".
    pub(super) const fn append_choices(&mut self, names: &[&str]) {
        each!((position, name) in names => {
            self.append(if position == 0 { "`{0}`" } else { " or `{0}`" }, &[name]);
        });
    }

    const fn push(&mut self, byte: u8) {
        if self.len < self.text.len() {
            self.text[self.len] = byte;
        }
        self.len += 1;
    }

    /// Where the first problem is, and how many bytes were written.
    pub(super) const fn outcome(&self) -> (Option<Site>, usize) {
        (self.first, if self.len < self.text.len() { self.len } else { self.text.len() })
    }

    /// Each problem's sentence, or the length of text that they need.
    pub(super) fn sentences(&self) -> Result<Vec<(Site, String)>, usize> {
        let text = self.text.get(..self.len).ok_or(self.len)?;
        let sentences = text.split(|byte| *byte == SEPARATOR).filter(|sentence| !sentence.is_empty());
        Ok(self.sites.iter().copied().zip(sentences.map(|it| String::from_utf8_lossy(it).into_owned())).collect())
    }
}
