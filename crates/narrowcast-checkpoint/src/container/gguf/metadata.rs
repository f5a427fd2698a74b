//! The keys and values of a GGUF file. A vocabulary fills megabytes, so values stay in the file
//! until they are asked for or copied.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::container::MAX_HEADER_BYTES;
use crate::container::cursor::Cursor;
use crate::error::{Error, Result};
use crate::io::SourceFile;

const MAX_PAIRS: u64 = 10_000;
const MAX_KEY_BYTES: u64 = 1024;
const MAX_NESTING: u64 = 8;
/// Of the texts that are read. Longer ones are still copied.
const MAX_TEXT_BYTES: u64 = 4096;

const DEFAULT_ALIGNMENT: u64 = 32;
const MAX_ALIGNMENT: u64 = 1 << 20;

const U32: u32 = 4;
const STRING: u32 = 8;

/// What the number before a value says about it.
#[derive(Clone, Copy)]
enum Kind {
    Integer { size: u64, is_signed: bool },
    FloatOrBool { size: u64 },
    String,
    Array,
}

impl Kind {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let integer = |size, is_signed| Self::Integer { size, is_signed };
        Ok(match cursor.u32()? {
            0 => integer(1, false),
            1 => integer(1, true),
            2 => integer(2, false),
            3 => integer(2, true),
            U32 => integer(4, false),
            5 => integer(4, true),
            6 => Self::FloatOrBool { size: 4 },
            7 => Self::FloatOrBool { size: 1 },
            STRING => Self::String,
            9 => Self::Array,
            10 => integer(8, false),
            11 => integer(8, true),
            12 => Self::FloatOrBool { size: 8 },
            other => {
                let cause = format!("its metadata has a value of the unknown kind {other}");
                return Err(cursor.damaged(cause));
            }
        })
    }

    /// Passes over `count` values, which lie within `depth` arrays.
    fn skip(self, cursor: &mut Cursor<'_>, count: u64, depth: u64) -> Result<()> {
        match self {
            Self::Integer { size, .. } | Self::FloatOrBool { size } => cursor.skip(count, size),
            Self::String => {
                cursor.check_room(count, 8)?;
                (0..count).try_for_each(|_| {
                    let length = cursor.u64()?;
                    cursor.skip(length, 1)
                })
            }
            Self::Array => {
                let depth = cursor.at_most(depth + 1, MAX_NESTING, "arrays within each other")?;
                cursor.check_room(count, 12)?;
                (0..count).try_for_each(|_| {
                    let kind = Self::read(cursor)?;
                    let length = cursor.u64()?;
                    kind.skip(cursor, length, depth)
                })
            }
        }
    }
}

/// The bytes of a kind and its value.
enum Value {
    InFile(Range<u64>),
    New(Vec<u8>),
}

pub(crate) struct Metadata {
    file: Arc<SourceFile>,
    pairs: IndexMap<Box<[u8]>, Value>,
    /// What the offset of each tensor's data is a multiple of.
    pub(super) alignment: u64,
}

impl Metadata {
    pub(super) fn read(
        file: &Arc<SourceFile>,
        cursor: &mut Cursor<'_>,
        count: u64,
    ) -> Result<Self> {
        let mut pairs = IndexMap::new();
        for _ in 0..cursor.at_most(count, MAX_PAIRS, "keys")? {
            let length = cursor.u64()?;
            let length = cursor.at_most(length, MAX_KEY_BYTES, "bytes in a key")?;
            let key = Box::from(cursor.bytes(length)?);
            if pairs.contains_key(&key) {
                let key = String::from_utf8_lossy(&key);
                return Err(cursor.damaged(format_args!("it has the key '{key}' twice")));
            }
            let start = cursor.position();
            Kind::read(cursor)?.skip(cursor, 1, 0)?;
            pairs.insert(key, Value::InFile(start..cursor.position()));
        }

        let mut metadata = Self { file: file.clone(), pairs, alignment: DEFAULT_ALIGNMENT };
        if metadata.has("general.alignment") {
            let alignment = metadata.integer("general.alignment")?;
            let is_valid = |bytes: &u64| bytes.is_power_of_two() && *bytes <= MAX_ALIGNMENT;
            metadata.alignment = alignment.filter(is_valid).ok_or_else(|| {
                cursor.damaged(format_args!(
                    "its general.alignment is not a power of two up to {MAX_ALIGNMENT}"
                ))
            })?;
        }
        Ok(metadata)
    }

    fn has(&self, key: &str) -> bool {
        self.pairs.contains_key(key.as_bytes())
    }

    /// The file's value for a key, or the first in its array.
    fn first_value(&self, key: &str) -> Result<Option<(Kind, Cursor<'_>)>> {
        let Some(Value::InFile(range)) = self.pairs.get(key.as_bytes()) else { return Ok(None) };
        let mut cursor = Cursor::new(&self.file, range.start, MAX_HEADER_BYTES)?;
        let mut kind = Kind::read(&mut cursor)?;
        if let Kind::Array = kind {
            kind = Kind::read(&mut cursor)?;
            if cursor.u64()? == 0 {
                return Ok(None);
            }
        }
        Ok(Some((kind, cursor)))
    }

    /// The file's integer for a key, or the first in its array, unless that is negative.
    pub(crate) fn integer(&self, key: &str) -> Result<Option<u64>> {
        let Some((Kind::Integer { size, is_signed }, mut cursor)) = self.first_value(key)? else {
            return Ok(None);
        };
        let bits = cursor.integer(size)?;
        let is_negative = is_signed && bits >> (8 * size - 1) == 1;
        Ok((!is_negative).then_some(bits))
    }

    /// The file's short text for a key, or the first in its array.
    pub(crate) fn text(&self, key: &str) -> Result<Option<String>> {
        let Some((Kind::String, mut cursor)) = self.first_value(key)? else { return Ok(None) };
        match cursor.u64()? {
            length @ ..=MAX_TEXT_BYTES => {
                Ok(Some(String::from_utf8_lossy(cursor.bytes(length)?).into()))
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn set_u32(&mut self, key: &str, value: u32) {
        self.set(key, [U32.to_le_bytes(), value.to_le_bytes()].concat());
    }

    pub(crate) fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, [&STRING.to_le_bytes()[..], &string(text.as_bytes())].concat());
    }

    fn set(&mut self, key: &str, bytes: Vec<u8>) {
        self.pairs.insert(key.as_bytes().into(), Value::New(bytes));
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.pairs.shift_remove(key.as_bytes());
    }

    pub(super) fn count(&self) -> u64 {
        self.pairs.len() as u64
    }

    /// The size of what [`write`](Self::write) writes.
    pub(super) fn bytes(&self) -> u64 {
        let value_bytes = |value: &Value| match value {
            Value::InFile(range) => range.end - range.start,
            Value::New(bytes) => bytes.len() as u64,
        };
        self.pairs.iter().map(|(key, value)| 8 + key.len() as u64 + value_bytes(value)).sum()
    }

    /// `path` is the name of `out`, for messages.
    pub(super) fn write(&self, out: &mut impl Write, path: &Path) -> Result<()> {
        const PIECE: u64 = 1 << 20;
        let mut put = |bytes: &[u8]| out.write_all(bytes).map_err(Error::io("write", path));
        let source = self.file.open()?;
        for (key, value) in &self.pairs {
            put(&string(key))?;
            match value {
                Value::New(bytes) => put(bytes)?,
                Value::InFile(range) => {
                    for start in range.clone().step_by(PIECE as usize) {
                        put(&source.read_vec(start, PIECE.min(range.end - start) as usize)?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

pub(super) fn string(text: &[u8]) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text].concat()
}
