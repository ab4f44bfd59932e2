//! The arguments of every subcommand. llvm-cov takes its own with each, and callers count on that.

use std::any::TypeId;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};

use super::analysis::AnalysisArgs;
use super::demangler::DemanglerArgs;
use super::inputs::InputArgs;
use super::style::StyleArgs;

#[derive(clap::Args)]
#[group(skip)]
pub struct CommonArgs {
    #[command(flatten)]
    pub inputs: InputArgs,

    #[command(flatten)]
    pub analysis: AnalysisArgs,

    #[command(flatten)]
    pub style: StyleArgs,

    #[command(flatten)]
    pub demangler: DemanglerArgs,
}

/// Lets each `Option<bool>` be given alone, or with `=BOOL`.
pub fn tristates(arg: Arg) -> Arg {
    let is_bool = arg.get_value_parser().type_id() == TypeId::of::<bool>();
    if !is_bool || !matches!(arg.get_action(), ArgAction::Set) {
        return arg;
    }
    let arg = arg.num_args(0..=1).require_equals(true).default_missing_value("true");
    arg.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
}
