//! What a release promises for good. Add to these files, but never change or remove a line.

mod output;
#[macro_use]
mod signatures;
mod stored;

// After `signatures`, whose macros the first uses.
mod checkpoints_0_2;
mod library_0_2;
mod output_0_2;
mod stored_0_2;
