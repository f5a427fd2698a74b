//! What a release promises for good. Add to these files, but never change or remove a line.

mod library_0_2;
mod output;
mod signatures;
mod stored;
