//! Typographic quotes, dashes and spaces, which text checks read as their plain forms.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Each typographic character with its plain form, in the order of their code points.
#[rustfmt::skip]
const PLAIN: &[(char, &str)] = &[
    ('\u{A0}', " "), ('«', "\""), ('\u{AD}', ""), ('»', "\""), ('\u{2BC}', "'"),
    ('\u{2000}', " "), ('\u{2001}', " "), ('\u{2002}', " "), ('\u{2003}', " "), ('\u{2004}', " "),
    ('\u{2005}', " "), ('\u{2006}', " "), ('\u{2007}', " "), ('\u{2008}', " "), ('\u{2009}', " "),
    ('\u{200A}', " "), ('\u{200B}', ""), ('\u{200C}', ""), ('\u{200D}', ""), ('\u{200E}', ""),
    ('\u{200F}', ""), ('\u{2010}', "-"), ('\u{2011}', "-"), ('\u{2012}', "-"), ('\u{2013}', "-"),
    ('\u{2014}', "-"), ('\u{2015}', "-"), ('\u{2018}', "'"), ('\u{2019}', "'"), ('\u{201A}', "'"),
    ('\u{201B}', "'"), ('\u{201C}', "\""), ('\u{201D}', "\""), ('\u{201E}', "\""),
    ('\u{201F}', "\""), ('\u{2026}', "..."), ('\u{202F}', " "), ('\u{2032}', "'"),
    ('\u{2033}', "\""), ('\u{205F}', " "), ('\u{2060}', ""), ('\u{2212}', "-"), ('\u{3000}', " "),
    ('\u{FEFF}', ""),
];

/// The typographic characters that a check is about, and that therefore stay as they are. There is
/// one bit for each row of `PLAIN`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Kept(u64);

const _: () = assert!(PLAIN.len() <= u64::BITS as usize);

impl Kept {
    pub(super) const NONE: Self = Self(0);

    /// Those that pass the test, which is also given their plain form.
    pub(super) fn such_that(test: impl Fn(char, &str) -> bool) -> Self {
        let rows = PLAIN.iter().enumerate().filter(|(_, (letter, plain))| test(*letter, plain));
        Self(rows.fold(0, |bits, (row, _)| bits | 1 << row))
    }

    pub(super) fn all_in(text: &str) -> Self {
        Self(text.chars().filter_map(row).fold(0, |bits, row| bits | 1 << row))
    }

    /// Text with no word in it, such as `—`, is about its punctuation. `I’ve` is about its words.
    pub(super) fn by(text: &str) -> Self {
        let has_word = text.chars().any(|letter| letter.is_alphanumeric() && row(letter).is_none());
        if has_word { Self::NONE } else { Self::all_in(text) }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The plain form of a typographic character that is not kept.
    pub(super) fn replacement(self, letter: char) -> Option<&'static str> {
        row(letter).filter(|row| self.0 & 1 << row == 0).map(|row| PLAIN[row].1)
    }

    /// The text with plain punctuation, and with each accent composed: that can be one character or
    /// two, and nobody can see which.
    pub(super) fn fold(self, text: &str) -> Cow<'_, str> {
        if text.is_ascii()
            || (text.chars().all(|letter| self.replacement(letter).is_none()) && is_nfc(text))
        {
            return text.into();
        }
        let mut plain = String::with_capacity(text.len());
        for letter in text.chars() {
            match self.replacement(letter) {
                Some(replacement) => plain += replacement,
                None => plain.push(letter),
            }
        }
        if is_nfc(&plain) { plain.into() } else { plain.nfc().collect::<String>().into() }
    }
}

fn row(letter: char) -> Option<usize> {
    if letter.is_ascii() { None } else { PLAIN.binary_search_by_key(&letter, |row| row.0).ok() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_can_be_searched() {
        assert!(super::PLAIN.is_sorted_by_key(|row| row.0));
    }
}
