//! Counts the values in JSON while it arrives, since those decide what parsing it costs: `0,` becomes 72 bytes.

/// An object or an array allocates room for about four values at once.
const CONTAINER_VALUES: usize = 4;

/// If an object's first key is this, `serde_json::Value` parses the string behind it as JSON.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// It checks no syntax. That is left to the parser.
#[derive(Clone, Copy, Default)]
pub(super) struct Outline {
    values: usize,
    depth: usize,
    max_depth: usize,
    place: Place,
    /// The first bytes of the last string, and its length.
    string_start: [u8; 6],
    string_length: usize,
    /// Whether the string that begins next, or has begun, follows a key that may be [`RAW_VALUE_KEY`].
    may_hold_json: bool,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Outside,
    InString,
    AfterBackslash,
}

impl Outline {
    pub(super) fn extend(&mut self, json: &[u8]) {
        for &byte in json {
            if !matches!(self.place, Place::Outside) {
                self.add_to_string(byte);
            }
            match (self.place, byte) {
                (Place::InString, b'"') => self.place = Place::Outside,
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::AfterBackslash, _) => self.place = Place::InString,
                (Place::Outside, b'"') => {
                    self.place = Place::InString;
                    self.string_length = 0;
                }
                (Place::Outside, b',' | b':') => {
                    self.values += 1;
                    self.may_hold_json = byte == b':' && self.may_be_raw_value_key();
                }
                (Place::Outside, b'[' | b'{') => {
                    self.values += CONTAINER_VALUES;
                    self.depth += 1;
                    self.max_depth = self.max_depth.max(self.depth);
                }
                (Place::Outside, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn add_to_string(&mut self, byte: u8) {
        if self.string_length < self.string_start.len() {
            self.string_start[self.string_length] = byte;
        }
        self.string_length += 1;
        if self.may_hold_json {
            self.values += CONTAINER_VALUES;
        }
    }

    /// Any of its characters may be escaped.
    fn may_be_raw_value_key(&self) -> bool {
        let start = &self.string_start;
        let may_begin_so = RAW_VALUE_KEY.as_bytes().starts_with(start)
            || (start[0] == b'$' && start.contains(&b'\\'))
            || start == br"\u0024";
        self.string_length > RAW_VALUE_KEY.len() && may_begin_so
    }

    pub(super) fn values(&self) -> usize {
        self.values
    }

    pub(super) fn max_depth(&self) -> usize {
        self.max_depth
    }
}
