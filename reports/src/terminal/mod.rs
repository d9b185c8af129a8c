//! Reports for a person at a terminal or in a CI log.

mod forecast;
mod grid;
mod page;
mod problems;
mod progress;
mod result;
mod table;
mod transcript;

pub use forecast::forecast;
pub use page::plain;
pub use problems::problems;
pub use progress::Progress;
pub use result::result;
pub use transcript::{transcript, trial_line};
