//! Finds where a JSON value ends, in one pass over bytes that arrive in pieces. It doesn't check that the JSON is
//! valid.

#[derive(Default)]
pub struct JsonEnd {
    scanned: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl JsonEnd {
    /// `bytes` is all that has arrived so far. Returns the value's length once it is complete.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        for byte in &bytes[self.scanned..] {
            self.scanned += 1;
            match byte {
                // No valid string holds a line break. Ending the value here gets a client with an unclosed quote a
                // parse error, where it would otherwise wait for ever.
                b'\n' if self.in_string => return Some(self.scanned),
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                _ if self.in_string => self.in_string = *byte != b'"',
                b'{' | b'[' => self.depth += 1,
                // Bytes past ASCII are skipped like whitespace, so that a byte order mark doesn't end the value.
                b' ' | b'\t' | b'\r' | b'\n' | 0x80.. => {}
                _ if self.depth == 0 => return Some(bytes.len()),
                b'"' => self.in_string = true,
                b'}' | b']' if self.depth == 1 => return Some(self.scanned),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}
