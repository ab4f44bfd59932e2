#!/bin/sh
cargo build && test "$(cargo run -- "2 * 3")" = 6
