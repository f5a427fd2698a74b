//! Standard output, notes and tables. Nothing here panics on a closed pipe.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use narrowcast_checkpoint::printable;
use serde::Serialize;

use crate::failure::Failure;

pub(crate) const ERROR: Style = AnsiColor::Red.on_default().bold();
const BOLD: Style = Style::new().bold();
const NOTE: Style = AnsiColor::Yellow.on_default().bold();

/// A verb's result and notes. It remembers the first error, so that printing needs no `?`.
pub(crate) struct Printer<'a> {
    pub json: bool,
    out: &'a mut dyn Write,
    note: &'a dyn Fn(&str),
    state: io::Result<()>,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(json: bool, out: &'a mut dyn Write, note: &'a dyn Fn(&str)) -> Self {
        Self { json, out, note, state: Ok(()) }
    }

    pub(crate) fn note(&self, text: &str) {
        (self.note)(&printable(text));
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        if self.state.is_ok() {
            self.state = writeln!(self.out, "{text}");
        }
    }

    pub(crate) fn field(&mut self, label: &str, value: impl Display) {
        self.line(format_args!("{BOLD}{label:<13}{BOLD:#}  {value}"));
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) {
        self.state =
            serde_json::to_writer_pretty(Escaping(&mut self.out), value).map_err(Into::into);
        self.line("");
    }

    /// Aligns columns under `headings`; one that starts with `>` is aligned to the right. The
    /// rows are made twice, so that a long table is never held in memory.
    pub(crate) fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl Iterator<Item = [String; N]> + Clone,
    ) {
        /// One absurd name should not pad every other row.
        const WIDEST: usize = 100;
        let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
        let mut widths = [0; N];
        for row in rows.clone().chain([titles.clone()]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = WIDEST.min(printable(&cell).chars().count()).max(*width);
            }
        }
        let align = |row: [String; N]| {
            let cells =
                row.iter().zip(widths).zip(headings).filter(|((_, width), _)| *width > 0).map(
                    |((cell, width), heading)| {
                        let cell = printable(cell);
                        if heading.starts_with('>') {
                            format!("{cell:>width$}")
                        } else {
                            format!("{cell:<width$}")
                        }
                    },
                );
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        self.line(format_args!("{BOLD}{}{BOLD:#}", align(titles)));
        rows.for_each(|row| self.line(align(row)));
    }

    /// A reader that has seen enough and closed the pipe is no failure.
    pub(crate) fn finish(self) -> Result<(), Failure> {
        match self.state.and_then(|()| self.out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::new(format_args!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }
}

/// Escapes the characters that could steer a terminal, but that JSON lets stand in a string.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    /// serde_json writes whole characters.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7F) {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            let text = character.to_string();
            match printable(&text) == text {
                true => self.0.write_all(text.as_bytes())?,
                false => write!(self.0, "\\u{:04x}", u32::from(character))?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Where the command's own [`Printer`] sends its notes.
pub(crate) fn note_on_stderr(text: &str) {
    let _ = writeln!(anstream::stderr(), "{NOTE}note:{NOTE:#} {text}");
}

pub(crate) fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

pub(crate) fn decibels(sqnr: f64) -> String {
    if sqnr == f64::INFINITY { "exact".into() } else { format!("{sqnr:.2} dB") }
}

/// A count and its noun: `1 tensor`, `1,024 tensors`.
pub(crate) struct Count(pub u64, pub &'static str);

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}{}",
            indicatif::HumanCount(self.0),
            self.1,
            if self.0 == 1 { "" } else { "s" }
        )
    }
}
