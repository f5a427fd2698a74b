//! The crate's one error, and the escaping of what it quotes from files.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job stopped. Its `Display` names the file, the tensor and the cause, and on a second
/// line the fix. If reading or writing failed, its `source` is the system's [`io::Error`].
///
/// A message names an option by the method that sets it, in backticks.
#[derive(Debug)]
pub struct Error {
    kind: Kind,
    cause: String,
    fix: Option<String>,
    /// Nothing changes it, so a panic cannot leave it half changed.
    source: Option<AssertUnwindSafe<io::Error>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Failure,
    Io(io::ErrorKind),
    Usage,
    Interrupted,
}

impl Error {
    fn new(kind: Kind, cause: impl Display) -> Self {
        Self { kind, cause: cause.to_string(), fix: None, source: None }
    }

    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::new(Kind::Failure, format_args!("{}: {cause}", path.display()))
    }

    pub(crate) fn in_tensor(path: &Path, tensor: &str, cause: impl Display) -> Self {
        Self::in_file(path, format_args!("tensor '{tensor}': {cause}"))
    }

    /// For `map_err`. `verb` is what could not be done to `path`.
    pub(crate) fn io<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + Copy + 'a {
        move |error| {
            let failure = Self::new(
                Kind::Io(error.kind()),
                format_args!("{}: cannot {verb} it: {error}", path.display()),
            );
            let fix = advice(&error).map(String::from);
            Self { fix, source: Some(AssertUnwindSafe(error)), ..failure }
        }
    }

    pub(crate) fn already_exists(path: &Path) -> Self {
        let kind = Kind::Io(io::ErrorKind::AlreadyExists);
        Self { kind, ..Self::in_file(path, "it already exists") }
    }

    pub(crate) fn out_of_memory() -> Self {
        Self::new(Kind::Failure, "there is not enough memory for the job's buffers")
            .fix("Raise `ulimit -v`, or free some memory.")
    }

    pub(crate) fn usage(cause: impl Display) -> Self {
        Self::new(Kind::Usage, cause)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted; nothing was written")
    }

    pub(crate) fn fix(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    pub(crate) fn choose_from(self, choices: impl IntoIterator<Item = impl Display>) -> Self {
        let names: Vec<_> = choices.into_iter().map(|choice| choice.to_string()).collect();
        self.fix(format_args!("Choose from {}.", names.join(", ")))
    }

    /// Adds another way forward.
    pub(crate) fn further_fix(self, fix: &str) -> Self {
        let fix = self.fix.as_ref().map_or(fix.into(), |first| format!("{first} {fix}"));
        self.fix(fix)
    }

    pub(crate) fn cause(&self) -> Cow<'_, str> {
        abridged(&self.cause)
    }

    /// Whether the options are at fault, whatever the files hold.
    pub fn is_usage(&self) -> bool {
        self.kind == Kind::Usage
    }

    /// The kind of the system's error, if reading or writing failed. An output that is there
    /// already counts, as `AlreadyExists`.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        if let Kind::Io(kind) = self.kind { Some(kind) } else { None }
    }

    /// Whether the job stopped because its [`Control`](crate::Control) asked it to.
    pub fn is_interrupted(&self) -> bool {
        self.kind == Kind::Interrupted
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(abridged(&self.cause).as_ref()))?;
        self.fix.iter().try_for_each(|fix| write!(f, "\n{}", printable(abridged(fix).as_ref())))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source.as_ref()?.0)
    }
}

fn advice(error: &io::Error) -> Option<&'static str> {
    use io::ErrorKind::*;
    /// Its number on every Unix. It has no `ErrorKind`.
    const EMFILE: i32 = 24;
    Some(match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "Free some space, or write to another disk.",
        NotFound => "Check the path.",
        PermissionDenied | ReadOnlyFilesystem => "Check its permissions, or choose another path.",
        ResourceBusy => "A file that is mounted by itself cannot be replaced; mount its folder.",
        _ if cfg!(unix) && error.raw_os_error() == Some(EMFILE) => {
            "Raise `ulimit -n`, or use fewer `threads`."
        }
        _ => return None,
    })
}

/// A message can quote a name from a file, and that can be megabytes long.
fn abridged(text: &str) -> Cow<'_, str> {
    const END: usize = 600;
    if text.len() <= 2 * END {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END), text.ceil_char_boundary(text.len() - END));
    format!("{}…{}", &text[..head], &text[tail..]).into()
}

/// Escapes what could steer a terminal, so that a name read from a file is safe to print. Tensors'
/// names and notes come as the file has them; an [`Error`]'s message is escaped already.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
