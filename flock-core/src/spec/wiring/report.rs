//! Writes the messages of wiring problems into a fixed buffer, without allocating.

/// The token of `#[workflow(..)]` that an error points at, by its index in `inputs(..)`, `agents(..)` or `outputs(..)`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ProblemSite {
    Input(usize),
    Agent(usize),
    Output(usize),
    /// No token, because `#[agent]` has already made the problem a compile error.
    Elsewhere,
}

/// Separates two messages in the buffer. UTF-8 text never contains this byte.
const SEPARATOR: u8 = 0xff;

/// The problems found so far.
pub(super) struct ProblemReport<'a> {
    text: &'a mut [u8],
    /// The length of all messages. It keeps counting past the end of `text`, to tell how much room is needed.
    len: usize,
    first_site: Option<ProblemSite>,
    first_only: bool,
    /// Whether the current message is discarded, because only the first one is wanted.
    muted: bool,
    /// The site of each problem, as far as there is room.
    sites: &'a mut [ProblemSite],
    problem_count: usize,
}

impl<'a> ProblemReport<'a> {
    /// A report that keeps only the first problem.
    pub(super) const fn keeping_first(text: &'a mut [u8]) -> Self {
        Self { text, len: 0, first_site: None, first_only: true, muted: false, sites: &mut [], problem_count: 0 }
    }

    /// A report that keeps every problem.
    pub(super) const fn keeping_all(text: &'a mut [u8], sites: &'a mut [ProblemSite]) -> Self {
        Self { first_only: false, sites, ..Self::keeping_first(text) }
    }

    /// Whether further problems would be discarded, so that looking for them is wasted work.
    pub(super) const fn is_full(&self) -> bool {
        self.first_only && self.first_site.is_some()
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.first_site.is_none()
    }

    /// Starts the message of a new problem. [`append`](Self::append) continues it.
    pub(super) const fn add(&mut self, site: ProblemSite, template: &str, words: &[&str]) {
        self.muted = self.is_full();
        match self.first_site {
            None => self.first_site = Some(site),
            Some(_) if self.muted => {}
            Some(_) => self.push(SEPARATOR),
        }
        if self.problem_count < self.sites.len() {
            self.sites[self.problem_count] = site;
        }
        self.problem_count += 1;
        self.append(template, words);
    }

    /// Writes `template`, with each of `{0}` to `{9}` replaced by the word at that index.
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

    pub(super) const fn append_number(&mut self, number: usize) {
        if number >= 10 {
            self.append_number(number / 10);
        }
        if !self.muted {
            self.push(b'0' + (number % 10) as u8);
        }
    }

    const fn push(&mut self, byte: u8) {
        if self.len < self.text.len() {
            self.text[self.len] = byte;
        }
        self.len += 1;
    }

    /// The site of the first problem, and how many bytes were written.
    pub(super) const fn first_problem(&self) -> (Option<ProblemSite>, usize) {
        (self.first_site, if self.len < self.text.len() { self.len } else { self.text.len() })
    }

    /// The site and message of each problem. If the buffer was too short, the error is the length that it needs.
    pub(super) fn messages(&self) -> Result<Vec<(ProblemSite, String)>, usize> {
        let text = self.text.get(..self.len).ok_or(self.len)?;
        let messages = text.split(|byte| *byte == SEPARATOR).filter(|message| !message.is_empty());
        let messages = messages.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(self.sites.iter().copied().zip(messages).collect())
    }
}
