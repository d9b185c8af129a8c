//! The bundled price table, and the user's own prices over it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use skillodds_suites::{CONFIG_FILE, Price};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatedPrice {
    #[serde(flatten)]
    pub price: Price,
    /// Where the price came from, and when.
    pub source: String,
}

#[derive(Deserialize)]
struct Table {
    source: String,
    date: String,
    models: BTreeMap<String, Price>,
}

/// For a program that chooses the model of each request itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct PriceList {
    /// `--model`, as the user wrote it.
    pub(crate) main_model: String,
    pub(crate) overrides: BTreeMap<String, Price>,
}

impl DatedPrice {
    pub(crate) fn is_users(&self) -> bool {
        self.source == CONFIG_FILE
    }
}

impl PriceList {
    pub(crate) fn of_main_model(&self) -> Option<DatedPrice> {
        price_of(&self.main_model, &self.overrides)
    }

    /// A model with no price of its own has the main model's.
    pub(crate) fn of_request(&self, model: &str) -> Option<Price> {
        let is_main = self.main_model.rsplit('/').next() == Some(model);
        let own = (!is_main).then(|| price_of(model, &self.overrides)).flatten();
        own.or_else(|| self.of_main_model()).map(|dated| dated.price)
    }
}

/// Whether the two name one model, apart from a route before it and a date or tag after it.
pub(crate) fn is_same_model(one: &str, other: &str) -> bool {
    let plain = |model: &str| {
        let bare = model.rsplit('/').next().unwrap_or(model).trim_end_matches(":latest");
        undated(bare).trim_end_matches("-0").to_lowercase().replace('.', "-")
    };
    plain(one) == plain(other)
}

pub(crate) fn price_of(model: &str, overrides: &BTreeMap<String, Price>) -> Option<DatedPrice> {
    if let Some(price) = look_up(model, overrides) {
        return Some(DatedPrice { price, source: CONFIG_FILE.to_owned() });
    }
    static TABLE: LazyLock<Option<Table>> =
        LazyLock::new(|| serde_json::from_str(include_str!("../prices/prices.json")).ok());
    let table = TABLE.as_ref()?;
    let source = format!("{}, {}", table.source, table.date);
    Some(DatedPrice { price: look_up(model, &table.models)?, source })
}

/// Never by prefix: `gpt-5-mini` must not be priced as `gpt-5`, nor an unknown model as an old one.
fn look_up(model: &str, prices: &BTreeMap<String, Price>) -> Option<Price> {
    let bare = model.rsplit('/').next().unwrap_or(model);
    let undated = undated(bare);
    [model, bare, undated, &format!("{undated}-0")].iter().find_map(|name| {
        prices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, p)| p.clone())
    })
}

/// Without `-latest`, `-20250929` or `-2025-09-29`.
fn undated(model: &str) -> &str {
    let fits = |tail: &str, shape: &str| {
        tail.bytes()
            .zip(shape.bytes())
            .all(|(a, b)| if b == b'#' { a.is_ascii_digit() } else { a == b })
    };
    let strip = |shape: &str| {
        let (name, tail) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        fits(tail, shape).then_some(name)
    };
    ["-latest", "-########", "-####-##-##"].into_iter().find_map(strip).unwrap_or(model)
}

#[cfg(test)]
mod tests {
    use skillodds_suites::{Rates, Usage};

    use super::*;

    fn input_rate(model: &str) -> Option<f64> {
        price_of(model, &BTreeMap::new()).map(|found| found.price.rates.input)
    }

    #[test]
    fn snapshots_and_routes_have_their_models_price() {
        assert_eq!(input_rate("claude-haiku-4-5-20251001"), Some(1.0));
        assert_eq!(input_rate("claude-opus-4-20250514"), Some(15.0));
        assert_eq!(input_rate("openai/gpt-4o-2024-08-06"), Some(2.5));
        assert_eq!(input_rate("gpt-4o-2024-05-13"), Some(5.0));
        assert_eq!(input_rate("gpt-4o-unheard-of"), None);
        assert_eq!(input_rate("é"), None);
    }

    #[test]
    fn the_users_price_wins() {
        let price = Price { rates: Rates { input: 7.0, ..Rates::default() }, above: Vec::new() };
        let found = price_of("gpt-4o", &[("gpt-4o".to_owned(), price.clone())].into()).unwrap();
        assert_eq!(found, DatedPrice { price, source: CONFIG_FILE.into() });
    }

    #[test]
    fn each_bucket_and_tier_has_its_rate() {
        let price = price_of("claude-sonnet-4-5", &BTreeMap::new()).unwrap().price;
        let usage = Usage {
            input: 1000,
            cache_read: 10_000,
            cache_write: 2000,
            cache_write_1h: 500,
            output: 100,
            reasoning: 300,
        };
        assert!(
            (price.cost(usage) - (3000.0 + 3000.0 + 7500.0 + 3000.0 + 6000.0) / 1e6).abs() < 1e-12
        );
        assert!((price.cost(Usage { input: 300_000, ..Usage::default() }) - 1.8).abs() < 1e-12);
    }
}
