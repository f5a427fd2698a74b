//! JSON side files, edited in place so that all else in them stays as it was written.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{MAX_HEADER_BYTES, explain_impostor};
use crate::error::{Error, Result};
use crate::io::SourceFile;

const MEND_IT: &str = "Mend the file, or download it again.";

/// A value in a tree takes far more memory than its text.
const MAX_TREE_VALUES: usize = 1_000_000;

/// How far a search descends. Each level parses its text again, and configs have three or four.
const MAX_DEPTH: usize = 8;

/// Where a search found a key. It holds until the text is edited.
pub(crate) struct Member {
    /// 0 at the top.
    pub depth: usize,
    /// Which of the keys it has.
    pub key: usize,
    /// Where the object that holds it starts.
    pub object: usize,
    /// The key of that object; empty at the top.
    pub object_key: Rc<str>,
    value: Range<usize>,
    /// With its key and one comma.
    whole: Range<usize>,
}

impl Member {
    pub(crate) fn position(&self) -> usize {
        self.value.start
    }
}

/// A string that borrows from its file unless it has escapes.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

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
            return Err(Error::in_file(path, cause).fix("Check that it is the right file."));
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
        file.each_member(0..file.text.len(), |_, _| {}).map_err(|error| {
            Error::in_file(path, format_args!("it is not a JSON object: {error}")).fix(MEND_IT)
        })?;
        Ok(file)
    }

    /// The file's name in its folder.
    pub(crate) fn name(&self) -> &Path {
        self.path.file_name().map_or(&self.path, Path::new)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The value under a chain of keys, or `None` if it is absent or null.
    pub(crate) fn get<'a, T: Deserialize<'a>>(&'a self, keys: &[&str]) -> Result<Option<T>> {
        let Some(span) = self.find(keys) else { return Ok(None) };
        serde_json::from_str(&self.valid()[span]).map_err(|error| {
            Error::in_file(&self.path, format_args!("\"{}\" is malformed: {error}", keys.join(".")))
                .fix(MEND_IT)
        })
    }

    /// The value of a member, or else the whole file, in any form.
    pub(crate) fn tree(&self, member: Option<&Member>) -> Result<Value> {
        let text = &self.valid()[member.map_or(0..self.text.len(), |member| member.value.clone())];
        // One of these precedes each value.
        if text.bytes().filter(|byte| b",[{".contains(byte)).nth(MAX_TREE_VALUES).is_some() {
            let cause = format!(
                "its quantization config holds more than the limit of {MAX_TREE_VALUES} values"
            );
            return Err(Error::in_file(&self.path, cause).fix("Check that it is the right file."));
        }
        serde_json::from_str(text).map_err(|error| {
            Error::in_file(
                &self.path,
                format_args!("its quantization config is malformed: {error}"),
            )
            .fix(MEND_IT)
        })
    }

    /// Whether there is an object under a chain of keys.
    pub(crate) fn has_object(&self, keys: &[&str]) -> bool {
        self.find(keys).is_some_and(|span| self.text[span].starts_with('{'))
    }

    /// Each member that has one of `keys`, in the order of the text: at the top, and at every level
    /// of the objects whose keys `enter` accepts. `accept` judges its depth and its value's text.
    pub(crate) fn search(
        &self,
        keys: &[&str],
        enter: fn(&str) -> bool,
        accept: impl Fn(usize, &str) -> bool,
    ) -> Vec<Member> {
        let mut found = Vec::new();
        self.search_object(("".into(), 0..self.text.len()), 0, keys, enter, &accept, &mut found);
        found
    }

    fn search_object(
        &self,
        (object_key, object): (Rc<str>, Range<usize>),
        depth: usize,
        keys: &[&str],
        enter: fn(&str) -> bool,
        accept: &impl Fn(usize, &str) -> bool,
        found: &mut Vec<Member>,
    ) {
        let mut end = self.inside(object.clone());
        let mut is_first = true;
        let _ = self.each_member(object.clone(), |key, value| {
            let start = std::mem::replace(&mut end, value.end);
            let index = keys.iter().position(|wanted| *wanted == key);
            let Some(key) = index.filter(|_| accept(depth, &self.text[value.clone()])) else {
                if depth < MAX_DEPTH && enter(key) && self.text[value.clone()].starts_with('{') {
                    self.search_object((key.into(), value), depth + 1, keys, enter, accept, found);
                }
                is_first = false;
                return;
            };
            // The member goes with the comma before it or, if it is the first, the one after.
            if is_first && let Some(rest) = self.text[end..].trim_start().strip_prefix(',') {
                end = self.text.len() - rest.len();
            }
            found.push(Member {
                depth,
                key,
                object: object.start,
                object_key: object_key.clone(),
                value,
                whole: start..end,
            });
        });
    }

    /// The value of a member, if it is of that type.
    pub(crate) fn value<'a, T: Deserialize<'a>>(&'a self, member: &Member) -> Option<T> {
        serde_json::from_str(&self.valid()[member.value.clone()]).ok()
    }

    /// Replaces the value of each of `members` by a string that needs no escapes.
    pub(crate) fn replace(&mut self, members: &[Member], value: &str) {
        let spans: Vec<_> = members.iter().map(|member| member.value.clone()).collect();
        self.splice(&spans, &format!("\"{value}\""));
    }

    /// Removes all the members that one [`search`](Self::search) found.
    pub(crate) fn remove(&mut self, members: &[Member]) {
        let spans: Vec<_> = members.iter().map(|member| member.whole.clone()).collect();
        self.splice(&spans, "");
    }

    /// Replaces a value, or appends it to its object. Does nothing if that object is absent.
    pub(crate) fn set(&mut self, keys: &[&str], value: &impl Serialize) {
        let (key, parents) = keys.split_last().expect("a value has a key");
        let Some(object) = self.find(parents) else { return };
        let (mut old, mut last_end) = (None, None);
        let visit = |name: &str, span: Range<usize>| {
            last_end = Some(span.end);
            if name == *key {
                old = Some(span);
            }
        };
        let Ok(()) = self.each_member(object.clone(), visit) else { return };
        let line_start = self.line_start(keys.len());
        let (place, lead) = match (old, last_end) {
            (Some(old), _) => (old, String::new()),
            (None, Some(end)) => (end..end, format!(",{line_start}\"{key}\": ")),
            (None, None) => {
                let start = self.inside(object);
                (start..start, format!("{line_start}\"{key}\": "))
            }
        };
        let value = serde_json::to_string_pretty(value).expect("keys are strings");
        self.splice(&[place], &(lead + &value.replace('\n', &line_start)));
    }

    /// Writes the text with another value under `key`, which it has. That value may be large.
    pub(crate) fn write_with(
        &self,
        key: &str,
        value: &impl Serialize,
        mut out: impl Write,
    ) -> io::Result<()> {
        let old = self.find(&[key]).expect("the key has been read");
        out.write_all(&self.text.as_bytes()[..old.start])?;
        serde_json::to_writer_pretty(
            Indented { out: &mut out, line_start: self.line_start(1) },
            value,
        )?;
        out.write_all(&self.text.as_bytes()[old.end..])
    }

    fn line_start(&self, depth: usize) -> String {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{newline}{}", "  ".repeat(depth))
    }

    /// The position after an object's `{`.
    fn inside(&self, object: Range<usize>) -> usize {
        object.start + self.text[object].find('{').map_or(0, |at| at + 1)
    }

    fn valid(&self) -> &str {
        self.masked.as_ref().unwrap_or(&self.text)
    }

    /// `spans` are in order.
    fn splice(&mut self, spans: &[Range<usize>], replacement: &str) {
        for text in self.masked.iter_mut().chain([&mut self.text]) {
            let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
            let ends = spans.iter().map(|span| span.start).chain([text.len()]);
            let kept: Vec<_> = starts.zip(ends).map(|(start, end)| &text[start..end]).collect();
            *text = kept.join(replacement);
        }
    }

    fn find(&self, keys: &[&str]) -> Option<Range<usize>> {
        keys.iter().try_fold(0..self.text.len(), |span, &key| self.member(span, key))
    }

    /// Where a key is repeated, the last counts, as in Python.
    fn member(&self, object: Range<usize>, key: &str) -> Option<Range<usize>> {
        let mut found = None;
        let visit = |name: &str, span| {
            if name == key {
                found = Some(span);
            }
        };
        self.each_member(object, visit).ok().and(found)
    }

    /// Calls `visit` with each key of the object at `span`, and where its value lies.
    fn each_member(
        &self,
        span: Range<usize>,
        mut visit: impl FnMut(&str, Range<usize>),
    ) -> serde_json::Result<()> {
        let text = self.valid();
        let mut parser = serde_json::Deserializer::from_str(&text[span]);
        parser.deserialize_map(Members(|key: &str, value: &str| {
            let start = value.as_ptr().addr() - text.as_ptr().addr();
            visit(key, start..start + value.len());
        }))?;
        parser.end()
    }
}

/// Starts each new line in the way of the text around it.
struct Indented<W> {
    out: W,
    line_start: String,
}

impl<W: Write> Write for Indented<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut lines = bytes.split(|&byte| byte == b'\n');
        self.out.write_all(lines.next().unwrap_or_default())?;
        for line in lines {
            self.out.write_all(self.line_start.as_bytes())?;
            self.out.write_all(line)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Passes on each key and the text of its value, and keeps nothing.
struct Members<F>(F);

impl<'de, F: FnMut(&str, &str)> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0(&key, value.get());
        }
        Ok(())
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
