//! Makes `openapi.json` from the types of [`crate::api`].

use profmill_analyzer::report::{Diff, Top};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::api::*;
use crate::names::{BuildKey, DownloadId, UploadId};

struct Document {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

/// Adds to one operation.
struct Operation<'a> {
    schemas: &'a mut SchemaGenerator,
    json: &'a mut Value,
}

/// The description of the API, as OpenAPI 3.1.
pub fn document() -> Value {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = "/components/schemas".into();
    let mut api = Document { schemas: settings.into_generator(), paths: Map::new() };
    describe_the_service(&mut api);
    describe_uploads(&mut api);
    describe_builds(&mut api);
    describe_downloads(&mut api);
    let token = "A read, upload or admin token, or a CI job's OIDC token. A service on loopback \
                 may run without any.";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "profmill",
            "version": "1",
            "description": "Collects LLVM profiles and line coverage, and counts each upload once.",
        },
        "security": [{ "token": [] }, {}],
        "paths": api.paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer", "description": token } },
            "schemas": api.schemas.take_definitions(true),
        },
    })
}

fn describe_the_service(api: &mut Document) {
    api.add("get /v1/service", "about", "Describe the service. Needs any token.").gives::<About>();
    api.add("get /v1/openapi.json", "openapi", "Get this document. Needs any token.").answers(
        200,
        json!({ "description": "This document.", "content": { "application/json": {} } }),
    );
    api.add("get /v1/health", "health", "Say whether the store answers. Needs no token.")
        .answers(200, json!({ "description": "It does.", "content": { "text/plain": {} } }));
    api.add("get /v1/metrics", "metrics", "Get this process's metrics. Needs the read token.")
        .answers(200, json!({ "description": "For Prometheus.", "content": { "text/plain": {} } }));
}

fn describe_uploads(api: &mut Document) {
    let summary = "Upload a profile, a timer file or an lcov file, plain or compressed. It is then \
                   in every later download, and a repeat gets the same answer. Needs the upload token.";
    api.add("post /v1/uploads", "upload", summary)
        .keyed()
        .takes(json!({ "application/octet-stream": {} }))
        .query::<UploadQuery>()
        .gives::<Receipt>();
    let summary = "Get a URL for an upload that is too large for Lambda. It needs `build`. \
                   `profmill serve` takes every upload directly, and answers 404. Needs the upload token.";
    api.add("post /v1/uploads/presign", "presign", summary)
        .keyed()
        .takes_json::<PresignRequest>()
        .query::<UploadQuery>()
        .gives::<Presigned>();
    let summary = "Say which series the upload with this key and query will have, or learn which \
                   uploads have them already. Needs the upload token.";
    api.add("post /v1/series", "registerSeries", summary)
        .keyed()
        .takes_json::<SeriesRequest>()
        .query::<UploadQuery>()
        .gives::<Holders>();
    api.add("get /v1/uploads", "listUploads", "List uploads, newest first. Needs the read token.")
        .query::<UploadsQuery>()
        .gives::<UploadPage>();
    let summary = "Delete one page of uploads, and list it. Needs the admin token.";
    api.add("delete /v1/uploads", "deleteUploads", summary)
        .query::<UploadsQuery>()
        .gives::<UploadPage>();
    api.add("get /v1/uploads/{upload}", "describeUpload", "Describe an upload. Needs any token.")
        .gives::<Upload>();
    api.add(
        "delete /v1/uploads/{upload}",
        "deleteUpload",
        "Delete an upload. Needs the admin token.",
    )
    .deletes();
}

fn describe_builds(api: &mut Document) {
    let summary = "List builds, the one with the latest upload first. Needs the read token.";
    api.add("get /v1/builds", "listBuilds", summary).query::<BuildsQuery>().gives::<BuildPage>();
    let summary = "Say what became of a build's uploads. Needs the read token.";
    api.add("get /v1/builds/{build}", "account", summary)
        .query::<AccountQuery>()
        .gives::<BuildAccount>();
    api.add(
        "delete /v1/builds/{build}",
        "deleteBuild",
        "Delete a build's counts. Needs the admin token.",
    )
    .query::<DeleteBuildQuery>()
    .deletes();
    let summary = "Get what `profmill top --json` prints for a build. Needs the read token.";
    api.add("get /v1/builds/{build}/top", "top", summary).query::<ReportQuery>().gives::<Top>();
    let summary = "Get what `profmill diff --json` prints for two builds. Needs the read token.";
    api.add("get /v1/builds/{build}/diff/{new}", "diff", summary)
        .query::<ReportQuery>()
        .gives::<Diff>();
}

fn describe_downloads(api: &mut Document) {
    let summary = "Get the sum of a build's uploads. Needs the read token.";
    api.add("get /v1/builds/{build}/profile", "download", summary)
        .query::<DownloadQuery>()
        .downloads();
    let summary = "Get the sum of the uploads with some labels. Needs the read token.";
    api.add("get /v1/profile", "downloadLabelled", summary).query::<DownloadQuery>().downloads();
    let summary = "Get a source file of a build's line coverage. Needs the read token.";
    let file = "The file as it was sent. It is gzipped if `Accept-Encoding` allows.";
    api.add("get /v1/builds/{build}/source", "source", summary).query::<SourceQuery>().answers(
        200,
        json!({ "description": file, "content": { "application/octet-stream": {} } }),
    );
    let summary = "Keep a build's download for good. Needs the read token.";
    api.add("post /v1/builds/{build}/pin", "pin", summary)
        .query::<DownloadQuery>()
        .gives::<Contents>();
    let summary = "Keep a download by labels for good. Needs the read token.";
    api.add("post /v1/pins", "pinLabelled", summary).query::<DownloadQuery>().gives::<Contents>();
    api.add("get /v1/pins/{pin}", "pinned", "Get a pinned download. Needs the read token.")
        .downloads();
    api.add("delete /v1/pins/{pin}", "unpin", "Delete a pin. Needs the admin token.").deletes();
}

impl Document {
    /// `route` is a method and a path.
    fn add(&mut self, route: &str, id: &str, summary: &str) -> Operation<'_> {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let schemas = &mut self.schemas;
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters = Vec::from_iter(names.map(|name| {
            let schema = match name {
                "upload" => schemas.subschema_for::<UploadId>(),
                "pin" => schemas.subschema_for::<DownloadId>(),
                _ => schemas.subschema_for::<BuildKey>(),
            };
            json!({ "name": name, "in": "path", "required": true, "schema": schema })
        }));
        let json = &mut self.paths.entry(path).or_insert(json!({}))[method];
        *json = json!({
            "operationId": id,
            "summary": summary,
            "parameters": parameters,
            "responses": { "default": body_of::<Problem>(schemas, "A failure.") },
        });
        Operation { schemas, json }
    }
}

impl Operation<'_> {
    fn parameter(&mut self, parameter: Value) {
        self.json["parameters"].as_array_mut().expect("a list").push(parameter);
    }

    fn keyed(mut self) -> Self {
        self.parameter(json!({
            "name": "Idempotency-Key",
            "in": "header",
            "required": true,
            "description": "The same for each try of this upload, and different for every other run.",
            "schema": { "type": "string", "minLength": 1, "maxLength": crate::limits::MAX_NAME_BYTES },
        }));
        self
    }

    fn query<T: JsonSchema>(mut self) -> Self {
        let query = T::json_schema(self.schemas).to_value();
        for (name, schema) in query["properties"].as_object().expect("a struct") {
            let mut schema = schema.as_object().expect("a schema").clone();
            let description = schema.remove("description");
            schema.remove("default");
            self.parameter(json!({ "name": name, "in": "query", "description": description, "schema": schema }));
        }
        self
    }

    fn takes(self, content: Value) -> Self {
        self.json["requestBody"] = json!({ "required": true, "content": content });
        self
    }

    fn takes_json<T: JsonSchema>(self) -> Self {
        let content = body_of::<T>(self.schemas, "")["content"].take();
        self.takes(content)
    }

    fn answers(self, status: u16, response: Value) -> Self {
        self.json["responses"][status.to_string()] = response;
        self
    }

    fn gives<T: JsonSchema>(self) {
        let response = body_of::<T>(self.schemas, "The answer.");
        self.answers(200, response);
    }

    fn deletes(self) {
        self.answers(204, json!({ "description": "It is gone." }));
    }

    fn downloads(self) {
        let headers = json!({
            "Profmill-Contents": body_of::<Contents>(self.schemas, "What went into the file."),
            "ETag": { "schema": { "type": "string" } },
        });
        let file =
            "The profile, timer file or lcov file. It is gzipped if `Accept-Encoding` allows.";
        let content = json!({ "application/octet-stream": {} });
        let elsewhere = "On Lambda, a file over 4 MiB: GET `Location` with no token.";
        self.answers(200, json!({ "description": file, "headers": headers, "content": content }))
            .answers(
                304,
                json!({ "description": "It is the one in `If-None-Match`.", "headers": headers }),
            )
            .answers(307, json!({ "description": elsewhere, "headers": headers }));
    }
}

fn body_of<T: JsonSchema>(schemas: &mut SchemaGenerator, description: &str) -> Value {
    let content = json!({ "application/json": { "schema": schemas.subschema_for::<T>() } });
    json!({ "description": description, "content": content })
}
