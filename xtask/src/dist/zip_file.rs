//! Writes zip files whose bytes depend only on what is in them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use ring::digest::{Digest, SHA256, digest};
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub struct ZipFile {
    writer: ZipWriter<File>,
    options: SimpleFileOptions,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub sha256: Digest,
    pub size: usize,
}

impl ZipFile {
    /// `level` is that of the compression, from 1 to 9.
    pub fn create(path: &Path, level: u8) -> Result<Self> {
        let options = SimpleFileOptions::DEFAULT.compression_level(Some(level.into()));
        Ok(Self { writer: ZipWriter::new(File::create(path)?), options, members: Vec::new() })
    }

    pub fn add(&mut self, name: String, bytes: &[u8]) -> Result<()> {
        self.add_with_mode(name, bytes, 0o644)
    }

    /// Adds the files under `folder`, as those of a folder `name`.
    pub fn add_folder(&mut self, name: &str, folder: &Path) -> Result<()> {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                let name = format!("{name}/{}", entry.path().strip_prefix(folder)?.display());
                let mode =
                    if fs::metadata(entry.path())?.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
                self.add_with_mode(name, &fs::read(entry.path())?, mode)?;
            }
        }
        Ok(())
    }

    fn add_with_mode(&mut self, name: String, bytes: &[u8], mode: u32) -> Result<()> {
        self.writer.start_file(&name, self.options.unix_permissions(mode))?;
        self.members.push(Member { name, sha256: digest(&SHA256, bytes), size: bytes.len() });
        Ok(self.writer.write_all(bytes)?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.writer.finish().map(drop)?)
    }
}
