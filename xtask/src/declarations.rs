//! Writes TypeScript declarations from the JSON Schemas of Rust types. They are made with each
//! build of the modules and are not checked in, so they cannot be stale.

use anyhow::{Context, Result, bail};
use profmill_analyzer::explore::schemas;
use serde_json::{Map, Value};
use xshell::Shell;

type Schemas = Map<String, Value>;

/// Adds to the declarations that wasm-bindgen has just written, and declares the service's API.
pub fn write(shell: &Shell) -> Result<()> {
    for (name, schemas) in
        [("profmill", schemas::of_profiles()), ("reports", schemas::of_reports())]
    {
        let path = format!("wasm/package/dist/{name}.d.ts");
        shell.write_file(&path, shell.read_file(&path)? + &declare_all(&schemas)?)?;
    }
    let api: Value = serde_json::from_str(&shell.read_file("service/openapi.json")?)?;
    let schemas = api["components"]["schemas"].as_object().context("the API has no schemas")?;
    Ok(shell.write_file("web/src/generated/service.d.ts", declare_all(schemas)?)?)
}

fn declare_all(schemas: &Schemas) -> Result<String> {
    let declare = |(name, schema): (&String, &Value)| {
        let body = type_of(schema, "").with_context(|| format!("cannot declare {name}"))?;
        let parameters = if body.contains("<T>") { "<T>" } else { "" };
        Ok(format!("\n{}export type {name}{parameters} = {body};\n", comment(schema, "")))
    };
    // `T` only stands for the parameter of a generic type.
    schemas.iter().filter(|(name, _)| *name != "T").map(declare).collect()
}

/// rustdoc's links become plain code.
fn comment(schema: &Value, indent: &str) -> String {
    let Some(text) = schema["description"].as_str() else { return String::new() };
    let text = text.split("\n\n").next().unwrap_or(text).replace('\n', " ");
    let unlink = |rest: &str| match rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
        Some((_, after)) => after.to_owned(),
        None => rest.to_owned(),
    };
    let text = Vec::from_iter(text.replace("[`", "`").split("`]").map(unlink)).join("`");
    format!("{indent}/** {} */\n", text.replace("*/", "*\\/"))
}

fn type_of(schema: &Value, indent: &str) -> Result<String> {
    let list = |key: &str| schema[key].as_array().map(Vec::as_slice);
    let each = |schemas: &[Value]| -> Result<Vec<String>> {
        schemas.iter().map(|schema| type_of(schema, indent)).collect()
    };
    if let Some(value) = schema.get("const") {
        return Ok(value.to_string());
    }
    if let Some(values) = list("enum") {
        return Ok(Vec::from_iter(values.iter().map(Value::to_string)).join(" | "));
    }
    let mut parts = each(list("allOf").unwrap_or_default())?;
    parts
        .extend(schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()).map(String::from));
    if let Some(kinds) = schema.get("type") {
        let kinds = list("type").unwrap_or(std::slice::from_ref(kinds)).iter();
        let kinds = kinds.map(|kind| of_kind(kind, schema, indent));
        parts.push(kinds.collect::<Result<Vec<_>>>()?.join(" | "));
    }
    if let Some(choices) = list("oneOf").or(list("anyOf")) {
        parts.push(each(choices)?.join(" | "));
    }
    Ok(match &parts[..] {
        [] => bail!("{schema} allows anything"),
        [only] => only.clone(),
        several => format!("({})", several.join(") & (")),
    })
}

fn of_kind(kind: &Value, schema: &Value, indent: &str) -> Result<String> {
    Ok(match kind.as_str().unwrap_or_default() {
        "integer" => "number".into(),
        kind @ ("number" | "string" | "boolean" | "null") => kind.into(),
        "array" => array(schema, indent)?,
        "object" => object(schema, indent)?,
        _ => bail!("{kind} is no type of JSON"),
    })
}

fn array(schema: &Value, indent: &str) -> Result<String> {
    let items = match (schema["prefixItems"].as_array(), schema["minItems"].as_u64()) {
        (Some(items), _) => Vec::from_iter(items),
        (None, Some(count)) if schema["maxItems"] == count => {
            vec![&schema["items"]; count as usize]
        }
        _ => return Ok(format!("Array<{}>", type_of(&schema["items"], indent)?)),
    };
    let items: Result<Vec<_>> = items.into_iter().map(|item| type_of(item, indent)).collect();
    Ok(format!("[{}]", items?.join(", ")))
}

fn object(schema: &Value, indent: &str) -> Result<String> {
    let Some(properties) = schema["properties"].as_object() else {
        let values = Some(&schema["additionalProperties"]).filter(|values| values.is_object());
        let values = values.map_or(Ok("unknown".into()), |values| type_of(values, indent))?;
        return Ok(format!("Record<string, {values}>"));
    };
    let inner = format!("{indent}  ");
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let declare = |(name, property): (&String, &Value)| {
        let mark = if required.iter().any(|it| it == name) { "" } else { "?" };
        let (comment, body) = (comment(property, &inner), type_of(property, &inner)?);
        Ok(format!("{comment}{inner}{name}{mark}: {body};\n"))
    };
    let fields: Result<String> = properties.iter().map(declare).collect();
    Ok(format!("{{\n{}{indent}}}", fields?))
}
