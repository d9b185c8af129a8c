//! The type of a map in a file. The reader takes its keys from here, and so does the JSON Schema.

use serde_json::{Map, Value, json};

pub(crate) struct Form {
    pub(crate) what: &'static str,
    pub(crate) required: &'static [&'static str],
    pub(crate) groups: &'static [&'static [Field]],
}

/// A key, its type, and what an editor says of it.
pub(crate) type Field = (&'static str, Type, &'static str);

pub(crate) enum Type {
    /// Unquoted numbers and booleans are text too.
    Text,
    Flag,
    Word(&'static [&'static str]),
    Any,
    /// One, or a list of them.
    Many(&'static Type),
    /// With keys of the user's choosing.
    Map(&'static Type),
    Either(&'static [Type]),
    Of(&'static Form),
}

impl Form {
    fn fields(&self) -> impl Iterator<Item = &'static Field> {
        self.groups.iter().copied().flatten()
    }

    pub(crate) fn names(&self) -> Vec<&'static str> {
        self.fields().map(|(name, ..)| *name).collect()
    }

    pub(crate) fn json_schema(&self) -> Value {
        let mut definitions = Map::new();
        let mut schema = self.object(&mut definitions);
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["definitions"] = definitions.into();
        schema
    }

    fn object(&self, definitions: &mut Map<String, Value>) -> Value {
        let property = |(name, kind, about): &Field| {
            let mut schema = kind.schema(definitions);
            schema["description"] = (*about).into();
            (*name, schema)
        };
        let properties: Value = self.fields().map(property).collect();
        json!({"type": "object", "required": self.required, "properties": properties, "patternProperties": {"^x-": {}}, "additionalProperties": false})
    }
}

impl Type {
    fn schema(&self, definitions: &mut Map<String, Value>) -> Value {
        match self {
            Self::Text => json!({"type": ["string", "number", "boolean"]}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Word(words) => json!({"enum": words}),
            Self::Any => json!({}),
            Self::Many(item) => {
                let item = item.schema(definitions);
                json!({"anyOf": [{"type": "array", "items": item}, item]})
            }
            Self::Map(value) => {
                json!({"type": "object", "additionalProperties": value.schema(definitions)})
            }
            Self::Either(kinds) => {
                json!({"anyOf": kinds.iter().map(|kind| kind.schema(definitions)).collect::<Value>()})
            }
            Self::Of(form) => {
                let name = form.what.replace(['`', '\''], "").replace(' ', "-");
                // It is entered first, since a form may hold itself.
                if !definitions.contains_key(&name) {
                    definitions.insert(name.clone(), Value::Null);
                    let object = form.object(definitions);
                    definitions.insert(name.clone(), object);
                }
                json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]})
            }
        }
    }
}
