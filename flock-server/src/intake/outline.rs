//! Counts the values in JSON while it arrives, since those decide what parsing it costs: `0,` becomes 72 bytes.

/// An object or an array allocates room for about four values at once.
const CONTAINER_VALUES: usize = 4;

/// It checks no syntax. That is left to the parser.
#[derive(Clone, Copy, Default)]
pub(super) struct Outline {
    values: usize,
    depth: usize,
    max_depth: usize,
    place: Place,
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
            match (self.place, byte) {
                (Place::InString, b'"') => self.place = Place::Outside,
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::AfterBackslash, _) | (Place::Outside, b'"') => self.place = Place::InString,
                (Place::Outside, b',' | b':') => self.values += 1,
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

    pub(super) fn values(&self) -> usize {
        self.values
    }

    pub(super) fn max_depth(&self) -> usize {
        self.max_depth
    }
}
