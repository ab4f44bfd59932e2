//! The options by which the user settles what the files cannot tell.

/// What the user says of files that cannot tell themselves.
#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Where the files cannot tell what is new")]
pub struct Answers {
    /// What a file is that was written again since it was sent
    #[arg(long, value_name = "WHAT", env = "PROFMILL_REWRITTEN")]
    pub(super) rewritten: Option<Rewritten>,

    /// What a new file is that has the bytes of one that was sent
    #[arg(long, value_name = "WHAT", env = "PROFMILL_EQUAL")]
    pub(super) equal: Option<Equal>,

    /// The inputs are copied here again and again: --rewritten grown --equal copy
    #[arg(long, env = "PROFMILL_COPIES")]
    pub(super) copies: bool,

    /// Leave out what was sent under another key or other labels, or was deleted there
    #[arg(long, env = "PROFMILL_ONLY_NEW")]
    pub only_new: bool,

    /// Send all of the inputs, whatever was sent before
    #[arg(long)]
    pub again: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Rewritten {
    /// Another run, which counts whole
    New,
    /// The same file with more counts, as with LLVM's %m and %c; only its gain counts
    Grown,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Equal {
    /// Another run, which counts
    New,
    /// A copy, which does not
    Copy,
}
