//! Shows what the engine found. Nothing here decides anything.
//!
//! Text for a terminal carries colour codes; the caller strips them where they are not wanted.

mod advice;
mod figures;
mod terminal;

pub use figures::counted;
pub use terminal::{Progress, forecast, plain, problems, result, transcript, trial_line};
