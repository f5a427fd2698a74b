use core::fmt;

/// A short string that needs no allocator.
#[derive(Clone, Copy)]
pub(crate) struct Buffer<const CAPACITY: usize> {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl<const CAPACITY: usize> Buffer<CAPACITY> {
    pub(crate) const fn new() -> Self {
        Self { bytes: [0; CAPACITY], len: 0 }
    }

    /// Appends all of `text`, or fails and appends nothing.
    pub(crate) const fn push(&mut self, text: &str) -> fmt::Result {
        let (_, free) = self.bytes.split_at_mut(self.len);
        let Some((place, _)) = free.split_at_mut_checked(text.len()) else {
            return Err(fmt::Error);
        };
        place.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => panic!("only whole strings are appended"),
        }
    }
}

impl<const CAPACITY: usize> fmt::Write for Buffer<CAPACITY> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text)
    }
}
