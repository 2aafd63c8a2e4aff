//! Keeps `docs/stockade.schema.json` true to the options. `UPDATE_SCHEMA=1` rewrites it.

use serde_json::{Map, Value, json};

use super::keys::{Key, Shape, options};

const PATH: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/stockade.schema.json"
);

fn schema() -> Value {
    let mut properties = Map::new();
    let options = options();
    for (arg, key) in options
        .get_arguments()
        .filter_map(|arg| Some((arg, Key::of(arg)?)))
    {
        let value_name = arg.get_value_names().map_or("", |names| names[0].as_str());
        let one = match value_name {
            "PORT" => json!({"type": "integer", "minimum": 1, "maximum": 65535}),
            "COUNT" | "N" => json!({"type": "integer", "minimum": 0}),
            "CORES" => json!({"type": "number"}),
            "SIZE" | "DURATION" => json!({"type": ["string", "number"]}),
            _ => json!({"type": "string"}),
        };
        let mut forms = vec![json!({"type": "array", "items": one}), one.clone()];
        let entry = json!({"anyOf": [{"type": ["string", "number"]}, {"const": true}]});
        forms.extend(
            key.is_pair
                .then(|| json!({"type": "object", "additionalProperties": entry})),
        );
        let mut property = match key.shape {
            Shape::Switch => json!({"type": "boolean"}),
            Shape::Single if key.name == "target" => {
                let runner = json!({"runner": {"type": "string"}});
                let section =
                    json!({"type": "object", "properties": runner, "additionalProperties": false});
                json!({"anyOf": [one, {"type": "object", "additionalProperties": section}]})
            }
            Shape::Single => one,
            Shape::List => json!({"anyOf": forms}),
        };
        property["description"] = arg.get_help().unwrap().to_string().into();
        let reference = json!({"$ref": format!("#/properties/{}", key.name)});
        properties.insert(key.name.replace('-', "_"), reference);
        properties.insert(key.name, property);
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "stockade.toml",
        "type": "object",
        "additionalProperties": false,
        "properties": properties,
    })
}

#[test]
fn the_published_schema_has_every_option() {
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(PATH, format!("{:#}\n", schema())).unwrap();
    }
    let published: Value = serde_json::from_str(&std::fs::read_to_string(PATH).unwrap()).unwrap();
    let how = "UPDATE_SCHEMA=1 cargo test -p stockade-cli --lib schema";
    assert!(published == schema(), "the options have changed; run {how}");
}
