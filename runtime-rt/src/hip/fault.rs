//! The failures that only the collector has.

use crate::error::Error;

macro_rules! faults {
    ($($name:ident, $variant:ident: $reason:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $($variant,)*
        }

        impl Fault {
            pub fn reason(self) -> &'static str {
                match self {
                    $(Self::$variant => $reason,)*
                }
            }
        }

        $(pub const $name: Error = Error::Device(Fault::$variant);)*
    };
}

faults! {
    NO_HIP, NoHip: "the amdhip64 library is missing, or lacks a function";
    INTERRUPTED, Interrupted: "another collection was cut short";
    NOT_INSTRUMENTED, NotInstrumented: "the code has no counters";
    UNKNOWN_IMAGE, UnknownImage: "the image has no AMDGPU code object for this device";
    NO_DECOMPRESSOR, NoDecompressor:
        "the image is compressed, and there is no libzstd or libz; build without --offload-compress";
    UNKNOWN_DEVICE_VERSION, UnknownDeviceVersion: "the code needs a raw version other than 11";
    HIDDEN_COUNTERS, HiddenCounters: "the code object does not export all its __profc_ symbols";
    OTHER_CODE_OBJECT, OtherCodeObject: "HIP chose another code object from the image";
}
