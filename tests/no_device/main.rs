//! Tests that open no session.

mod manual;
