//! Matching text.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, is_nfc};

const MOST_BACKTRACKS: usize = 1_000_000;

/// Every test must hold.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct TextPattern {
    pub(crate) tests: Vec<TextTest>,
    pub(crate) ignore_case: bool,
    /// Only the text as it was written is tried.
    pub(crate) raw: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TextTest {
    Contains(String),
    ContainsAny(Vec<String>),
    Equals(String),
    Matches(Pattern),
    Count(Pattern, u64),
    /// JSON that holds this value, or any JSON.
    Json(Option<Value>),
    JsonSchema(Schema),
}

/// A pattern gave up on the text, so nothing is known about it.
pub(crate) struct Runaway(pub(crate) String);

impl TextPattern {
    pub(crate) fn only(test: TextTest) -> Self {
        Self { tests: vec![test], ignore_case: false, raw: false }
    }

    pub(crate) fn matches(&self, text: &str) -> Result<bool, Runaway> {
        let subject = self.fold(text);
        let contains = |part: &String| subject.contains(&*self.fold(part));
        let json = || serde_json::from_str::<Value>(text).ok();
        all(&self.tests, |test| {
            Ok(match test {
                TextTest::Contains(part) => contains(part),
                TextTest::ContainsAny(parts) => parts.iter().any(contains),
                TextTest::Equals(whole) => subject.trim() == self.fold(whole).trim(),
                TextTest::Matches(pattern) => {
                    pattern.0.is_match(text).map_err(|error| pattern.gave_up(&error))?
                }
                TextTest::Count(pattern, wanted) => {
                    let found = pattern
                        .0
                        .find_iter(text)
                        .try_fold(0, |count, found| found.map(|_| count + 1));
                    found.map_err(|error| pattern.gave_up(&error))? == *wanted
                }
                TextTest::Json(part) => {
                    json().is_some_and(|json| part.as_ref().is_none_or(|part| holds(&json, part)))
                }
                TextTest::JsonSchema(schema) => {
                    json().is_some_and(|json| schema.fault(&json).is_none())
                }
            })
        })
    }

    /// For a message, whose ends do not count unless the pattern is raw.
    pub(super) fn matches_message(&self, text: &str) -> Result<bool, Runaway> {
        self.matches(if self.raw { text } else { text.trim() })
    }

    /// For an argument. `500`, `500.0` and `5e2` are one number.
    pub(super) fn matches_value(&self, value: &Value) -> Result<bool, Runaway> {
        let as_written = self.tests.iter().find_map(|test| match test {
            TextTest::Equals(written) if value.is_number() => serde_json::from_str(written)
                .is_ok_and(|wanted| holds(value, &wanted))
                .then_some(written),
            _ => None,
        });
        match (value, as_written) {
            (Value::String(text), _) | (_, Some(text)) => self.matches(text),
            _ => self.matches(&value.to_string()),
        }
    }

    fn fold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // An accent can be one character or two, and nobody can see which.
        let text: Cow<str> = if self.raw || is_nfc(text) {
            text.into()
        } else {
            text.nfc().collect::<String>().into()
        };
        if self.ignore_case { text.to_lowercase().into() } else { text }
    }
}

pub(super) fn any<T>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> Result<bool, Runaway>,
) -> Result<bool, Runaway> {
    items.into_iter().map(test).find(|result| !matches!(result, Ok(false))).unwrap_or(Ok(false))
}

pub(super) fn all<T>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> Result<bool, Runaway>,
) -> Result<bool, Runaway> {
    items.into_iter().map(test).find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
}

/// Objects may have more keys than `part`. Lists and scalars must be the same.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| holds(whole, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => whole == part,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern(Arc<fancy_regex::Regex>);

impl Pattern {
    fn gave_up(&self, error: &fancy_regex::Error) -> Runaway {
        Runaway(format!("the pattern `{}` gave up ({error}); simplify it", self.0))
    }

    pub(crate) fn new(pattern: &str, ignore_case: bool) -> Result<Self, String> {
        let mut builder = fancy_regex::RegexBuilder::new(pattern);
        builder.case_insensitive(ignore_case).backtrack_limit(MOST_BACKTRACKS);
        builder.build().map(|regex| Self(regex.into())).map_err(|error| error.to_string())
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_str().serialize(serializer)
    }
}

/// A compiled JSON Schema. References to files and URLs are not followed.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Schema {
    pub(crate) json: Value,
    #[serde(skip)]
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    pub(crate) fn new(json: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&json).map_err(|error| error.to_string())?;
        Ok(Self { json, validator: validator.into() })
    }

    /// Why the value does not fit, if it does not.
    pub(crate) fn fault(&self, value: &Value) -> Option<String> {
        self.validator.validate(value).err().map(|error| error.to_string())
    }
}
