//! The JSON Schemas of the questions and the answers, by the names of their types.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::*;
use crate::account::Report;
use crate::account::kind::{CounterKind, Kind};
use crate::binary::build_id::BuildId;
use crate::report::Label;
use crate::symbols::name::Name;
use crate::timers::Figures;

/// The schemas of `answers` as they are written, of `questions` as they are read, and of all the
/// types inside them.
macro_rules! schemas {
    (answers: $($answer:ty),+; questions: $($question:ty),+) => {{
        let mut written = SchemaSettings::default().for_serialize().into_generator();
        let mut read = SchemaSettings::default().for_deserialize().into_generator();
        $(written.subschema_for::<$answer>();)+
        $(read.subschema_for::<$question>();)+
        [written, read].iter_mut().flat_map(|generator| generator.take_definitions(true)).collect()
    }};
}

/// Stands for the rows of any [`Page`].
#[derive(JsonSchema)]
struct T;

/// Those of a [`Loader`], an [`Explorer`] and a [`Comparison`].
pub fn of_profiles() -> Map<String, Value> {
    schemas! {
        answers: Report, Build, Verdict, Preview, Outline, Page<T>, Row, Detail, Label, Treemap,
            Hotness, ComparisonSummary, ChangeRow;
        questions: Found, Encoding, Query, Scoping, ChangeQuery
    }
}

/// Those of [`Covered`] and [`Timed`].
pub fn of_reports() -> Map<String, Value> {
    schemas! {
        answers: Report, Page<T>, TimesOutline, TimedRow, Figures, Flame, FitAnswer,
            SummaryAnswer, Location, SourceMatch, TestRow, Reviewed;
        questions: FileQuery, CoverageFormat, TimesFormat, TimesQuery, FlameQuery
    }
}

macro_rules! serialize_as_text {
    ($($name:ty),+) => {$(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )+};
}

serialize_as_text!(BuildId, CounterKind, Kind, Name);
