//! What a release promises for good. Add to these files, but never change or remove a line.

mod output;
mod signatures;
mod stored;
