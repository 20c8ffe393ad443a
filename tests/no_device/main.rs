//! Tests that open no session.

mod kernel_api;
mod manual;
