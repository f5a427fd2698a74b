//! JSON side files, edited in place so that all else in them stays as it was written.

use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::MAX_HEADER_BYTES;
use crate::error::{Error, Result};
use crate::source::{SourceFile, explain_impostor};

/// The text of a JSON object.
#[derive(Clone, Debug)]
pub(crate) struct JsonFile {
    pub path: PathBuf,
    text: String,
    /// `text` with Python's `NaN` and `Infinity` masked by valid JSON of the same length, where
    /// it has any. This is what is parsed; positions in it are positions in `text`.
    masked: Option<String>,
}

impl JsonFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = SourceFile::new(path)?;
        if file.len > MAX_HEADER_BYTES {
            let cause =
                format!("it has {} bytes, and the limit for JSON is {MAX_HEADER_BYTES}", file.len);
            return Err(Error::in_file(path, cause));
        }
        let bytes = file.open()?.read_vec(0, file.len as usize)?;
        if let Some(error) = explain_impostor(path, &bytes) {
            return Err(error);
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::in_file(path, "it is not UTF-8 text").fix("Save it as UTF-8."))?;
        Self::parse(path, text)
    }

    pub(crate) fn parse(path: &Path, mut text: String) -> Result<Self> {
        // Python's json module cannot read a byte-order mark, so it is not written back.
        if text.starts_with('\u{FEFF}') {
            text.remove(0);
        }
        let file = Self { path: path.into(), masked: mask_non_finite(&text), text };
        file.members(0..file.text.len())?;
        Ok(file)
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// The value under a chain of keys, or `None` if it is absent or null.
    pub(crate) fn get<'a, T: Deserialize<'a>>(&'a self, keys: &[&str]) -> Result<Option<T>> {
        let Some(span) = self.find(keys) else { return Ok(None) };
        serde_json::from_str(&self.valid()[span]).map_err(|error| {
            Error::in_file(&self.path, format_args!("\"{}\" is malformed: {error}", keys.join(".")))
        })
    }

    /// The keys of the object under a chain of keys; none if that is no object.
    pub(crate) fn keys(&self, keys: &[&str]) -> Vec<String> {
        let members = self.find(keys).and_then(|span| self.members(span).ok());
        members.into_iter().flat_map(IndexMap::into_keys).collect()
    }

    /// Replaces a value, or appends it to its object. Does nothing if that object is absent.
    pub(crate) fn set(&mut self, keys: &[&str], value: &impl Serialize) {
        let (key, parents) = keys.split_last().expect("a value has a key");
        let Some(object) = self.find(parents) else { return };
        let Ok(members) = self.members(object.clone()) else { return };
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let indented = format!("{newline}{}", "  ".repeat(keys.len()));
        let value =
            serde_json::to_string_pretty(value).expect("keys are strings").replace('\n', &indented);
        if let Some(old) = members.get(*key) {
            return self.splice(old.clone(), &value);
        }
        let (end, comma) = match members.values().map(|span| span.end).max() {
            Some(end) => (end, ","),
            None => (object.start + self.text[object].find('{').map_or(0, |at| at + 1), ""),
        };
        self.splice(end..end, &format!("{comma}{indented}\"{key}\": {value}"));
    }

    /// Removes a value and its key, if they are there.
    pub(crate) fn remove(&mut self, keys: &[&str]) {
        let (key, parents) = keys.split_last().expect("a value has a key");
        while let Some(object) = self.find(parents)
            && let Some(value) =
                self.members(object.clone()).ok().and_then(|mut members| members.swap_remove(*key))
        {
            // The member goes with the comma before it or, if it is the first, the one after.
            let start = self.member_start(object.start, value.start);
            let rest = self.text[value.end..].trim_start();
            let span = match rest.strip_prefix(',') {
                _ if self.text[start..].starts_with(',') => start..value.end,
                Some(rest) => start + 1..self.text.len() - rest.len(),
                None => start + 1..value.end,
            };
            self.splice(span, "");
        }
    }

    /// The position of the `{` or `,` before the member of an object whose value is at `value`.
    fn member_start(&self, object: usize, value: usize) -> usize {
        let outside_strings = outside_strings(&self.text[object..value]);
        object
            + outside_strings
                .filter(|&at| b"{,".contains(&self.text.as_bytes()[object + at]))
                .last()
                .unwrap_or(0)
    }

    fn valid(&self) -> &str {
        self.masked.as_ref().unwrap_or(&self.text)
    }

    fn splice(&mut self, span: Range<usize>, replacement: &str) {
        for text in self.masked.iter_mut().chain([&mut self.text]) {
            text.replace_range(span.clone(), replacement);
        }
    }

    fn find(&self, keys: &[&str]) -> Option<Range<usize>> {
        keys.iter()
            .try_fold(0..self.text.len(), |span, &key| self.members(span).ok()?.swap_remove(key))
    }

    /// Where each value of the object at `span` lies.
    fn members(&self, span: Range<usize>) -> Result<IndexMap<String, Range<usize>>> {
        let text = self.valid();
        let members: IndexMap<String, &RawValue> =
            serde_json::from_str(&text[span]).map_err(|error| {
                Error::in_file(&self.path, format_args!("it is not a JSON object: {error}"))
                    .fix("Mend the file, or download it again.")
            })?;
        let locate = |(key, value): (String, &RawValue)| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            (key, start..start + value.get().len())
        };
        Ok(members.into_iter().map(locate).collect())
    }
}

/// Replaces each bare `NaN`, `Infinity` and `-Infinity` by an empty array of the same length.
fn mask_non_finite(text: &str) -> Option<String> {
    let mut masked: Option<String> = None;
    for at in outside_strings(text) {
        let current = masked.as_deref().unwrap_or(text).as_bytes();
        if let Some(word) = ["NaN", "Infinity", "-Infinity"]
            .iter()
            .find(|word| current[at..].starts_with(word.as_bytes()))
        {
            let blank = format!("[{}]", " ".repeat(word.len() - 2));
            masked.get_or_insert_with(|| text.into()).replace_range(at..at + word.len(), &blank);
        }
    }
    masked
}

/// The positions of the bytes that are not inside a string.
fn outside_strings(text: &str) -> impl Iterator<Item = usize> {
    let (mut in_string, mut escaped) = (false, false);
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        (!in_string).then_some(at)
    })
}
