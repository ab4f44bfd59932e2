//! The place of `reserve` on Windows, where an open file would keep its folder from being deleted.

use core::ffi::CStr;

use super::locked::{Earlier, Locked, Opened, open};
use crate::error::Result;
use crate::pattern::Pattern;
use crate::sys::{Access, File};

pub struct Reserve;

impl Reserve {
    pub const fn none() -> Self {
        Self
    }

    pub fn make(&mut self, _: &Pattern, path: &CStr, earlier: Earlier) -> Result<bool> {
        if earlier == Earlier::Discard {
            let file = File::open(path, Access::Update)?;
            if file.status()?.len != 0 {
                Locked::new(file)?.cut(0)?;
            }
        }
        Ok(false)
    }

    pub fn open(&mut self, _: &Pattern, path: &CStr) -> Result<Opened> {
        open(path)
    }

    pub fn give_up(&mut self, _: &CStr) {}

    pub fn close_unless_needed(&mut self) {}
}
