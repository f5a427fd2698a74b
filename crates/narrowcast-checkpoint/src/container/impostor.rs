//! Recognises what commonly arrives in place of the expected file.

use std::path::Path;

use crate::error::Error;

pub(crate) const DOWNLOAD_AGAIN: &str = "The file is damaged; download or write it again.";

/// `start` is the first bytes of a file that did not turn out to be what its name says.
pub(crate) fn explain_impostor(path: &Path, start: &[u8]) -> Option<Error> {
    let text = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start).trim_ascii_start();
    let (cause, fix) = match start {
        [] => ("it is empty", DOWNLOAD_AGAIN),
        _ if text.starts_with(b"version https://git-lfs") => (
            "it is a Git LFS pointer, not the file itself",
            "Run `git lfs pull` in its repository.",
        ),
        _ if text.starts_with(b"<")
            && text.get(1).is_some_and(|c| c.is_ascii_alphabetic() || b"!?".contains(c)) =>
        {
            (
                "it is a web page, probably an error or a login page saved by a download",
                "Download the raw file, with a token if the model is gated.",
            )
        }
        [b'G', b'G', b'U', b'F', ..] => {
            ("it is a GGUF file", "Give it the extension .gguf, and name it directly.")
        }
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => (
            "it is a pickle or a zip archive, such as a PyTorch .bin or a NumPy .npz",
            "Load it in Python and save it as safetensors or .npy.",
        ),
        _ if start.starts_with(super::npy::MAGIC) => {
            ("it is a .npy file", "Give it the extension .npy.")
        }
        _ => return None,
    };
    Some(Error::in_file(path, cause).fix(fix))
}
