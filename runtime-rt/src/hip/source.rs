//! One code object on one device.

use core::ffi::c_int;

use super::api::{self, Origin};
use super::catalog::Catalog;
use super::image::Image;
use crate::buffer::Buffer;
use crate::bytes::after;
use crate::counts::{Combine, Counts, zip_words};
use crate::device::ID_PREFIX;
use crate::error::{Error, Result};
use crate::text::{Medium, Text};

pub struct Source {
    pub origin: Origin,
    pub device: c_int,
    id: Medium,
    pub catalog: Catalog,
    /// The counts as far as they are dealt with. The device's own are never changed.
    settled: Buffer<u8>,
    /// Whether HIP has had to load the code onto the device.
    pub was_read: bool,
}

impl Source {
    pub fn new(origin: Origin, device: c_int, image: Image) -> Result<Self> {
        let mut id = Medium::new();
        let text: &mut Text = &mut id;
        api::architecture(device, text.push(ID_PREFIX))?;
        let mut room = Buffer::new();
        let catalog = Catalog::of(image.code_object(after(text, ID_PREFIX.len()), &mut room)?)?;
        Ok(Self {
            origin,
            device,
            id,
            settled: Buffer::copy_of(&catalog.unrun)?,
            catalog,
            was_read: false,
        })
    }

    pub fn id(&self) -> &[u8] {
        let id: &Text = &self.id;
        id
    }

    pub fn architecture(&self) -> &[u8] {
        after(self.id(), ID_PREFIX.len())
    }

    /// Hands `take` what is new, and never again if it succeeds. Code that has not `run` on the
    /// device is not read, but still has a profile, in which all is zero.
    pub fn drain(&mut self, run: bool, take: &mut dyn FnMut(&Self, Counts) -> Result) -> Result {
        let mut all = Buffer::copy_of(&self.settled)?;
        if run {
            api::when_idle(self.device, &mut || self.read(&mut all))?;
            self.was_read = true;
        }
        let mut new = Buffer::copy_of(&all)?;
        let shape = &self.catalog.shape;
        let (counters, uniform) = new.split_at_mut_checked(shape.counters_size).unwrap_or_default();
        // Single-byte counters can be written any number of times.
        if Combine::counters(shape.flags) == Combine::Add {
            zip_words(counters, &self.settled, u64::saturating_sub);
        }
        zip_words(uniform, after(&self.settled, shape.counters_size), u64::saturating_sub);
        take(self, Counts { counters, bitmap: uniform })?;
        self.settled = all;
        Ok(())
    }

    fn read(&mut self, out: &mut [u8]) -> Result {
        let Catalog { variables, symbol_names, .. } = &mut self.catalog;
        let mut load_address = None;
        for variable in variables.iter_mut() {
            let on_device = match variable.on_device {
                Some(resolved) => resolved,
                None => self.origin.resolve(variable.name(symbol_names), variable.size)?,
            };
            variable.on_device = Some(on_device);
            let base = on_device.0.wrapping_sub(variable.address);
            if *load_address.get_or_insert(base) != base {
                return Err(Error::OTHER_CODE_OBJECT);
            }
            let room = out.get_mut(variable.offset..variable.offset + variable.size);
            on_device.copy_to(room.ok_or(Error::UNKNOWN_IMAGE)?)?;
        }
        Ok(())
    }
}
